//! An initialized module, and its functions.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::ptr::null;
use std::sync::{Arc, Mutex, PoisonError};
use sunkeel_sdk::Description;
use sunkeel_sdk::abi::abi_stable::StableAbi;
use sunkeel_sdk::abi::abi_stable::abi_stability::abi_checking::check_layout_compatibility;
use sunkeel_sdk::abi::abi_stable::type_layout::TypeLayout;
use sunkeel_sdk::abi::extensions::{self, DirectTable, EvaluateTable};
use sunkeel_sdk::abi::{Batch, BatchRef, Evaluate, ModuleBox, report};
use sunkeel_sdk::description::SystemDescription;

/// Which of a system's functions a call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Rates,
    Provide,
    /// The function of [`Role::Provide`], for starting values.
    Start,
    Switches,
    Update,
    Reset,
    MaxStep,
    Diagnostics,
    CheckStart,
}

impl Role {
    /// The roles before [`Role::Diagnostics`] have output columns.
    pub const WITH_OUTPUTS: usize = Self::Diagnostics as usize;
    const COUNT: usize = Self::CheckStart as usize + 1;

    /// Each one's function, as the authors of modules know it.
    pub const NAMES: [&str; Self::COUNT] = [
        "compute_derivatives",
        "provide",
        "provide",
        "switches",
        "update",
        "reset",
        "max_step",
        "diagnostics",
        "check_start",
    ];

    /// The roles that are extensions, each with its name and that of its dual-number version.
    const EXTENSIONS: [(Self, Option<&str>, Option<&str>); 8] = [
        (Self::Rates, None, Some(extensions::RATES_DUAL)),
        (Self::Provide, Some(extensions::PROVIDE), Some(extensions::PROVIDE_DUAL)),
        (Self::Start, Some(extensions::PROVIDE), Some(extensions::PROVIDE_DUAL)),
        (Self::Switches, Some(extensions::SWITCHES), Some(extensions::SWITCHES_DUAL)),
        (Self::Update, Some(extensions::UPDATE), Some(extensions::UPDATE_DUAL)),
        (Self::Reset, Some(extensions::RESET), Some(extensions::RESET_DUAL)),
        (Self::MaxStep, Some(extensions::MAX_STEP), None),
        (Self::CheckStart, Some(extensions::CHECK_START), None),
    ];

    fn is_needed_by(self, system: &SystemDescription) -> bool {
        match self {
            Self::Provide | Self::Start => !system.provides.is_empty(),
            Self::Switches => !system.switches.is_empty(),
            Self::Update => !system.updates.is_empty(),
            Self::Reset => !system.resets.is_empty(),
            Self::MaxStep => system.limits_step,
            Self::Rates | Self::Diagnostics | Self::CheckStart => false,
        }
    }
}

/// A function of a batch, with its first argument. Valid while its [`Instance`] lives.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub evaluate: Evaluate,
    pub instance: *const (),
}

/// The addresses of the pairs of layouts, ours and one module's, that are known to agree. Comparing them is slow.
#[derive(Default)]
pub(super) struct CheckedLayouts(Mutex<Vec<[usize; 2]>>);

impl CheckedLayouts {
    fn agree(&self, ours: &'static TypeLayout, theirs: &'static TypeLayout) -> bool {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let addresses = [ours, theirs].map(|layout| std::ptr::from_ref(layout).addr());
        let is_new = !known.contains(&addresses);
        let agree = !is_new || check_layout_compatibility(ours, theirs).is_ok();
        known.extend((is_new && agree).then_some(addresses));
        agree
    }
}

pub(crate) struct Instance {
    /// Entries point at it. Unlike a `Box`, an `Arc` can be moved without making such pointers invalid.
    module: Arc<ModuleBox>,
    direct: Option<(DirectTable, *const ())>,
    values: [Option<Entry>; Role::COUNT],
    duals: [Option<Entry>; Role::COUNT],
    /// What it warns of, each after the key that silences the warning when it is typed, or an empty text.
    pub warnings: Vec<(String, String)>,
}

// SAFETY: the pointers lead into the module, which the ABI requires to be callable from several threads at once.
unsafe impl Send for Instance {}
unsafe impl Sync for Instance {}
unsafe impl Sync for Entry {}

impl Instance {
    /// `module` has been initialized.
    pub(super) fn new(module: ModuleBox, description: &Description, layouts: &CheckedLayouts) -> Result<Self, String> {
        let none = [None; Role::COUNT];
        let mut this = Self { module: Arc::new(module), direct: None, values: none, duals: none, warnings: Vec::new() };
        this.direct = this.extension::<DirectTable>(extensions::DIRECT, layouts)?;
        let instance = Arc::as_ptr(&this.module).cast();
        this.values[Role::Rates as usize] = Some(Entry { evaluate: compute_derivatives, instance });
        this.values[Role::Diagnostics as usize] = Some(Entry { evaluate: diagnostics, instance });
        for (role, plain, dual) in Role::EXTENSIONS {
            if let Some(name) = plain {
                this.values[role as usize] = this.entry_named(name, layouts)?;
                if this.entry(role).is_none() && description.systems.iter().any(|system| role.is_needed_by(system)) {
                    return Err(format!("its description needs the extension `{name}`, which it does not offer"));
                }
            }
            if let Some(name) = dual {
                this.duals[role as usize] = this.entry_named(name, layouts)?;
            }
        }
        this.warnings = this.entry_named(extensions::WARNINGS, layouts)?.map(ask_for_warnings).unwrap_or_default();
        Ok(this)
    }

    /// The function for `role`.
    pub fn entry(&self, role: Role) -> Option<Entry> {
        self.values[role as usize]
    }

    /// The dual-number function for `role`.
    pub fn dual_entry(&self, role: Role) -> Option<Entry> {
        self.duals[role as usize]
    }

    /// The quickest function for the rates of exactly `lanes` lanes of one system.
    pub fn direct_entry(&self, system: usize, lanes: usize) -> Option<Entry> {
        // SAFETY: the table's layout was checked, and it gets the instance that came with it.
        let direct = self.direct.map(|(table, instance)| unsafe { (table.find)(instance, system, lanes) })?;
        Some(Entry { evaluate: direct.evaluate?, instance: direct.instance })
    }

    fn entry_named(&self, name: &str, layouts: &CheckedLayouts) -> Result<Option<Entry>, String> {
        Ok(self
            .extension::<EvaluateTable>(name, layouts)?
            .map(|(table, instance)| Entry { evaluate: table.evaluate, instance }))
    }

    fn extension<T: StableAbi + Copy>(
        &self,
        name: &str,
        layouts: &CheckedLayouts,
    ) -> Result<Option<(T, *const ())>, String> {
        let Some(extension) = self.module.extension(name.into()).into_option() else { return Ok(None) };
        if extension.table.is_null() || !layouts.agree(T::LAYOUT, extension.layout) {
            return Err(format!("its extension `{name}` was built for another ABI"));
        }
        // SAFETY: the layouts agree.
        Ok(Some((unsafe { *extension.table.cast::<T>() }, extension.instance)))
    }
}

unsafe extern "C" fn compute_derivatives(module: *const (), batch: BatchRef) -> u32 {
    // SAFETY: `Instance::new` pairs this function with the instance's own module.
    unsafe { &*module.cast::<ModuleBox>() }.compute_derivatives(batch)
}

unsafe extern "C" fn diagnostics(module: *const (), batch: BatchRef) -> u32 {
    // SAFETY: as above.
    unsafe { &*module.cast::<ModuleBox>() }.diagnostics(batch)
}

fn ask_for_warnings(entry: Entry) -> Vec<(String, String)> {
    type Warnings = RefCell<Vec<(String, String)>>;
    unsafe extern "C" fn receive(
        context: *const (),
        kind: u32,
        _: usize,
        key: *const c_char,
        text: *const c_char,
        _: f64,
    ) {
        if kind == report::WARNING {
            // SAFETY: the module passes back the batch's context, on the calling thread, with strings as the ABI has them.
            unsafe { (*context.cast::<Warnings>()).borrow_mut().push((copy_text(key), copy_text(text))) };
        }
    }
    let (warnings, group) = (Warnings::default(), 0);
    let batch = Batch {
        size: size_of::<Batch>(),
        system: 0,
        lanes: 1,
        committed: 1,
        group: &raw const group,
        inputs: null(),
        outputs: null(),
        input_tangents: null(),
        output_tangents: null(),
        context: (&raw const warnings).cast(),
        report: receive,
    };
    // SAFETY: this extension takes a batch with no columns.
    unsafe { (entry.evaluate)(entry.instance, BatchRef::new(&batch)) };
    warnings.into_inner()
}

/// The start of a text that a module reports.
///
/// # Safety
/// `text` must be null or NUL-terminated.
pub(crate) unsafe fn copy_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: by the contract.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().chars().take(1000).collect()
}
