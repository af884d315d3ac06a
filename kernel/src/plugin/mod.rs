//! A module as the kernel holds it: a checked description, and instances behind the stable ABI.

mod check;
mod instance;

pub(crate) use instance::{Entry, Instance, Role, copy_text};
pub use sunkeel_sdk::abi::PANICKED;

use std::sync::{Arc, Mutex, PoisonError};
use sunkeel_sdk::abi::ModuleBox;
use sunkeel_sdk::{Description, Module, Setup};

/// Keys of `[modules.NAME]` that belong to the host.
pub const RESERVED_SETTINGS: [&str; 5] = ["enabled", "groups", "on_failure", "timeout", "host"];

type LastInstance = Mutex<Option<(String, Arc<Instance>)>>;

/// An installed module, from which a model makes its own instance.
#[derive(Clone)]
pub struct Plugin {
    description: Arc<Description>,
    /// The same, as the module gave it.
    text: Arc<str>,
    create: Arc<dyn Fn() -> ModuleBox + Send + Sync>,
    layouts: Arc<instance::CheckedLayouts>,
    /// If instances are reused: the last, with the setup that it was given.
    last_instance: Option<Arc<LastInstance>>,
    is_standard: bool,
}

impl Plugin {
    /// Calls `describe` on an instance and checks the answer.
    pub fn new(create: impl Fn() -> ModuleBox + Send + Sync + 'static) -> Result<Self, String> {
        let text = describe(&create())?;
        let description = parse(&text)?;
        check::check(&description)
            .map_err(|cause| format!("the description of `{}` is not valid: {cause}", description.name))?;
        Ok(Self {
            description: Arc::new(description),
            text: text.into(),
            create: Arc::new(create),
            layouts: Arc::default(),
            last_instance: None,
            is_standard: false,
        })
    }

    /// A module that is linked into the program.
    pub fn of<M: Module>() -> Result<Self, String> {
        Self::new(sunkeel_sdk::instantiate::<M>)
    }

    /// Marks a module that comes with this version of sunkeel, and so may be unknown to an older snapshot.
    pub fn standard(self) -> Self {
        Self { is_standard: true, ..self }
    }

    /// A plugin that gives one instance to all the models that set it up alike, for a study that compiles many.
    pub fn reusing_instances(self) -> Self {
        Self { last_instance: Some(Arc::default()), ..self }
    }

    pub(crate) fn is_standard(&self) -> bool {
        self.is_standard
    }

    /// What the module says of itself.
    pub fn description(&self) -> &Description {
        &self.description
    }

    pub(crate) fn initialize(&self, setup: &Setup) -> Result<Arc<Instance>, String> {
        let setup = serde_json::to_string(setup).map_err(|error| error.to_string())?;
        let Some(last) = &self.last_instance else { return self.new_instance(&setup).map(Arc::new) };
        let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, instance)) = last.as_ref().filter(|(known, _)| *known == setup) {
            return Ok(instance.clone());
        }
        let instance = Arc::new(self.new_instance(&setup)?);
        *last = Some((setup, instance.clone()));
        Ok(instance)
    }

    fn new_instance(&self, setup: &str) -> Result<Instance, String> {
        let mut module = (self.create)();
        // The columns of every batch follow the first description, so an instance with another would reach outside them.
        let text = describe(&module)?;
        if text != *self.text && parse(&text)? != *self.description {
            return Err("its `describe` gave two different answers; it must always give the same".into());
        }
        module.initialize(setup.into()).into_result().map_err(String::from)?;
        Instance::new(module, &self.description, &self.layouts)
    }
}

fn describe(module: &ModuleBox) -> Result<String, String> {
    module.describe().into_result().map(String::from).map_err(String::from)
}

fn parse(text: &str) -> Result<Description, String> {
    serde_json::from_str(text).map_err(|error| format!("its description is not valid: {error}"))
}
