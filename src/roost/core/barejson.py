"""JSON for the thin client and the keeper, straight from the standard library's C module.

`json` itself imports `re`, which would double the client's run time and add a megabyte to each
keeper.
"""

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Defaults:
    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = parse_constant = float


_scan = _json.make_scanner(_Defaults())  # type: ignore[arg-type]
_write = _json.make_encoder(
    None, str, _json.encode_basestring_ascii, None, ":", ",", False, False, True
)


def encode(value: object) -> bytes:
    return "".join(_write(value, 0)).encode()


def decode(data: bytes) -> "Any":
    return _scan(data.decode(), 0)[0]
