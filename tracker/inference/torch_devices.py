"""PyTorch device names and capabilities."""

import torch

from siamfc.errors import InputError
from siamfc.inference.engine import check_device_name


def find_device(name: str) -> torch.device:
    """Return the device "cpu", "cuda" or "cuda:N". Raise `InputError` for another name or a missing device."""
    check_device_name(name)
    device_type, _, index = name.partition(":")
    if device_type == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch {torch.__version__} finds no device {name}. Use cpu, or install a CUDA build.")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` computes in bfloat16 natively."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
