"""The folder from which OpenSM loads tables."""

import shlex
from dataclasses import replace
from pathlib import Path

from faultroute.fabric.survivors import surviving_fabric
from faultroute.fabric.tables import ForwardingTables, addresses_of
from faultroute.formats.codecs import ibsim
from faultroute.formats.lanes import format_lanes
from faultroute.formats.qos_policy import format_qos_options, format_qos_policy
from faultroute.formats.table_dumps import LANES_FILE, TABLES_FILE, format_tables
from faultroute.graph.faults import Faults
from faultroute.studies.tables.results import BuiltTables
from faultroute.support.files import check_writable, make_folder, write_text

_INTERIM_FILE = f"interim/{TABLES_FILE}"  # In a folder of its own, since a folder of dumps is read as one set.
_POLICY_FILE = "qos-policy.conf"
_OPTIONS_FILE = "opensm-lanes.conf"
_COMMAND_FILE = "opensm-command.txt"
_FABRIC_FILE = "fabric.net"


def write_deployment(
    folder: Path, result: BuiltTables, *, interim: ForwardingTables | None, simulated: Faults | None
) -> BuiltTables:
    """Write the files, and return `result` with their names and the commands. `simulated` goes into an ibsim file."""
    command = _opensm_command(folder, TABLES_FILE, result)
    texts = {TABLES_FILE: format_tables(result.tables), LANES_FILE: format_lanes(result.tables)}
    if result.lanes > 1:
        texts |= {_POLICY_FILE: format_qos_policy(result.tables), _OPTIONS_FILE: format_qos_options(result.lanes)}
    if simulated is not None:
        may_be_input = simulated.network.name == _FABRIC_FILE and (folder / _FABRIC_FILE).exists()
        texts[f"addressed-{_FABRIC_FILE}" if may_be_input else _FABRIC_FILE] = ibsim.write(surviving_fabric(simulated))
    if interim is not None:
        make_folder((folder / _INTERIM_FILE).parent)
        texts[_INTERIM_FILE] = format_tables(interim)
    texts[_COMMAND_FILE] = f"{command}\n"
    for name in texts:
        check_writable(folder / name)
    for name, text in texts.items():
        write_text(folder / name, text)
    for name in {_POLICY_FILE, _OPTIONS_FILE, _INTERIM_FILE} - texts.keys():
        if (stale := folder / name).is_file():  # From earlier tables, and wrong for these.
            stale.unlink()
    return replace(
        result,
        files=tuple(str(folder / name) for name in texts),
        opensm_command=command,
        interim_command=None if interim is None else _opensm_command(folder, _INTERIM_FILE, result),
    )


def _opensm_command(folder: Path, tables_file: str, result: BuiltTables) -> str:
    folder = folder.absolute()
    words = ["opensm", "-R", "file", "-U", str(folder / tables_file)]
    if lmc := addresses_of(result.tables.network).host_lmcs.max():
        words += ["-l", str(lmc)]
    if result.lanes > 1:
        words += ["-Q", "-Y", str(folder / _POLICY_FILE), "-F", str(folder / _OPTIONS_FILE)]
    return shlex.join(words)
