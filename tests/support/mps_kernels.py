"""With no Mac at hand: which of the operators that some code dispatches would Apple's GPU (MPS) be unable to run?

The code runs on the CPU, and is taken to run on the GPU except where it works on the result of an explicit `.cpu()`.
"""

import functools
import traceback
from collections import defaultdict
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import torch
import yaml
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

GENERAL_KERNELS = {"CompositeImplicitAutograd", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"}


@functools.cache
def declarations():
    """torch's own list of its operators and their kernels, by names such as "add.Tensor"."""
    text = (files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text(encoding="utf-8")
    entries = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return {entry["func"].partition("(")[0]: entry for entry in entries}


def runs_on_mps(name):
    entry = declarations()[name]
    backends = {backend for key in entry.get("dispatch", {}) for backend in key.split(", ")}
    if "MPS" in backends or backends & GENERAL_KERNELS:
        return True
    if "structured_delegate" in entry:
        return runs_on_mps(entry["structured_delegate"])
    return "dispatch" not in entry and "ufunc_inner_loop" not in entry  # then it is made of other operators


def tensors_in(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def is_on_host(tensor):
    return getattr(tensor, "on_host", False)


class PretendGpu(TorchFunctionMode):
    """Sees the calls as they are written, where `x.cpu()` still differs from `x`."""

    def __init__(self, missing):
        super().__init__()
        self.missing = missing

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function == torch.Tensor.is_cpu.__get__:  # so the code takes its routes for a GPU
            return is_on_host(args[0])
        if function in (torch.Tensor.numpy, torch.Tensor.__array__) and not is_on_host(args[0]):
            self.missing["numpy() without cpu()"].add(our_line())
        result = function(*args, **kwargs or {})
        if function is torch.Tensor.cpu:
            result = result.view_as(result)
            result.on_host = True
        return result


class RecordMissing(TorchDispatchMode):
    """Sees the operators that reach the kernels."""

    def __init__(self):
        super().__init__()
        self.seen = set()
        self.missing = defaultdict(set)  # what is missing, and the lines of ours that ask for it

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        # Under inference_mode, compound operators arrive whole. `decompose` would prefer torch's Python version of
        # one, which no device runs, and which in torch 2.11 gives an LSTM's state the wrong shape.
        compound = torch.DispatchKey.CompositeImplicitAutograd
        if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), compound):
            with self:
                return operator._op_dk(compound, *args, **kwargs)
        result = operator(*args, **kwargs)
        inputs = list(tensors_in([*args, *kwargs.values()]))
        outputs = list(tensors_in([result]))
        if any(map(is_on_host, inputs)):
            for tensor in outputs:
                tensor.on_host = True
        elif operator.namespace == "aten":
            self.check(operator.name().removeprefix("aten::"), inputs + outputs)
        return result

    def check(self, name, tensors):
        self.seen.add(name)
        if name in declarations() and not runs_on_mps(name):
            self.missing[name].add(our_line())
        # A Python number travels as a float64 of no dimensions, and stays on the host.
        if any(tensor.dtype == torch.float64 and tensor.ndim > 0 for tensor in tensors):
            self.missing["float64"].add(our_line())


def our_line():
    frames = [frame for frame in traceback.extract_stack() if "hf_lm_course" in Path(frame.filename).parts]
    return f"{Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else "elsewhere"


@contextmanager
def recording():
    """The CPU's own fused attention and recurrent kernels are switched off, which leaves what any device can use."""
    record = RecordMissing()
    with (
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        PretendGpu(record.missing),
        record,
    ):
        yield record
