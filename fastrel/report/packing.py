"""Arrays in the page's JSON, as base 64 that JavaScript reads straight into typed arrays."""

import base64

import numpy as np


def pack(values: np.ndarray) -> dict[str, str]:
    """Floats as float32, and whole numbers from 0 in the narrowest type that holds them."""
    is_float = values.dtype.kind == "f"
    dtype = np.dtype(np.float32) if is_float else np.min_scalar_type(int(values.max(initial=0)))
    content = values.astype(dtype.newbyteorder("<")).tobytes()
    return {"type": f"{dtype.name.capitalize()}Array", "base64": base64.b64encode(content).decode()}


def pack_shares(shares: np.ndarray) -> dict[str, str]:
    """In whole percent."""
    return pack(np.round(100 * shares).astype(np.uint8))


def hex_colours(colours: np.ndarray) -> list[str]:
    """Rows of RGB from 0 to 1, as CSS writes them."""
    return [f"#{code:06x}" for code in (np.round(255 * colours).astype(int) @ [1 << 16, 1 << 8, 1]).tolist()]
