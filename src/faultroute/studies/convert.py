"""Writing a network in another format."""

import gzip
import inspect
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from types import ModuleType

from faultroute.formats.features import features_of
from faultroute.formats.loading import NetworkLike, load_network
from faultroute.formats.network_files import FORMATS, codec_named_by
from faultroute.support.errors import InputError
from faultroute.support.files import check_writable, replacing


@dataclass(frozen=True)
class Conversion:
    network: str
    path: str
    format: str
    lost: tuple[str, ...]
    """What the network has and the format cannot hold."""


def convert(network: NetworkLike, path: str | PathLike[str], *, to: str | None = None) -> Conversion:
    """Write `network` to `path` in the format `to`, or else the one that the name ends in. ``.gz`` is gzipped.

    Anything that has to be added or renamed to suit the format is reported as an `InputWarning`.
    """
    path = Path(path).expanduser()
    codec = _writer(path, to)
    to_stdout = str(path) == "-"
    if not to_stdout:
        check_writable(path)
    network = load_network(network)
    suffix = f".{to.lower()}" if to in ("csv", "tsv") else Path(path.name.lower().removesuffix(".gz")).suffix
    text = (
        codec.write(network, suffix) if "suffix" in inspect.signature(codec.write).parameters else codec.write(network)
    )
    if to_stdout:
        print(text, end="")
    else:
        with replacing(path) as draft:
            draft.write_bytes(gzip.compress(text.encode(), mtime=0) if path.suffix.lower() == ".gz" else text.encode())
    lost = tuple(feature.value for feature in features_of(network) if feature not in codec.HOLDS)
    return Conversion(network.name, str(path), _name(codec), lost)


def _writer(path: Path, name: str | None) -> ModuleType:
    codec = FORMATS.load(name) if name else codec_named_by(path)
    if codec is None or not hasattr(codec, "write"):
        writers = ", ".join(each for each in FORMATS.names() if hasattr(FORMATS.load(each), "write"))
        problem = (
            f"{_name(codec)} files can only be read" if codec else f"the name {str(path)!r} does not tell a format"
        )
        raise InputError(f"{problem}; give --to with one of {writers}")
    return codec


def _name(codec: ModuleType) -> str:
    return codec.__name__.rpartition(".")[2].replace("_", "-")
