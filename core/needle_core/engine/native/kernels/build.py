"""Compiling every kernel into one piece of object code."""

import inspect

import numba
from llvmlite import binding
from numba import types

from needle_core.engine.native.kernels import (  # noqa: F401
    activations,
    attention,
    dense,
    pooling,
    products,
    rowwise,
    scheduler,
)
from needle_core.engine.native.kernels.base import KERNELS


def compile_kernels(machine: binding.TargetMachine) -> bytes:
    library = binding.parse_assembly("")
    for name, function in KERNELS.items():
        annotations = (parameter.annotation for parameter in inspect.signature(function).parameters.values())
        signature = types.void(*(types.int64 if kind is int else kind.__metadata__[0] for kind in annotations))
        compiled = numba.cfunc(signature, error_model="numpy")(function)
        module = binding.parse_assembly(compiled.inspect_llvm())
        for symbol in (*module.functions, *module.global_variables):
            if symbol.name == compiled.native_name:
                symbol.name = f"needle_{name}"
            elif not symbol.is_declaration:
                symbol.linkage = binding.Linkage.internal
        library.link_in(module)

    # No kernel raises, so this drops Numba's error reporting, and with it every call into Numba's own runtime.
    passes = binding.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(library, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    if needed := [symbol.name for symbol in library.functions if symbol.name.startswith("numba_")]:
        raise RuntimeError(
            f"A kernel can raise, so it needs {needed}. Look for divmod, or a range with a variable step."
        )
    return bytes(machine.emit_object(library))
