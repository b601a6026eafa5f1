//! The native half of the Python package: `forebay._native`. The other half is in `python/`.

mod arrow;
mod calls;
mod connectors;
mod datum;
mod errors;
mod gil;
mod python;
mod rig;
mod running;
mod steps;
mod stored;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::arrow::arrow_columns;
    #[pymodule_export]
    use crate::calls::{
        Batch, BroadcastState, Context, ListState, MapState, TableRow, ValueState, WindowEvents,
        WorkerList,
    };
    #[pymodule_export]
    use crate::connectors::{Collected, RecordType, Taken};
    #[pymodule_export]
    use crate::rig::Rig;
    #[pymodule_export]
    use crate::running::{Control, Settings, Summary, assemble, parse_duration, run};
    #[pymodule_export]
    use crate::steps::{Builder, Reply};
    #[pymodule_export]
    use crate::stored::StoredState;

    /// Runs the `forebay` command, and gives its exit status.
    #[pyo3::pyfunction]
    fn program(py: pyo3::Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| forebay_cli::main(arguments))
    }

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::datum::PACKING.install();
        crate::python::prepare_walks(module.py())
    }
}
