from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from faultroute.cli.options import Format, Json, NetworkArgument
from faultroute.cli.output import note, print_json, say
from faultroute.support.errors import InputError


def command(
    network: NetworkArgument,
    out: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    to: str | None = None,
    format: Format = None,
    json: Json = False,
) -> None:
    """Write a network in another format, and say what that format cannot hold.

    Parameters
    ----------
    out
        The file to write, or - for standard output. Its name gives the format: .graphml, .gml, .edges, .csv, .tsv,
        .dot, .anynet, .net (ibsim) or .conf (Slurm), with .gz to compress it.
    to
        The format to write, whatever the name.
    """
    from faultroute.formats.loading import load_network
    from faultroute.studies.convert import convert

    if json and out == "-":
        raise InputError("--json and the converted network cannot both go to standard output; name a file")
    loaded = load_network(network, format=format)
    conversion = convert(loaded, Path(out), to=to)
    if json:
        print_json(conversion)
        return
    report = note if out == "-" else say
    if out != "-":
        report(f"Wrote {loaded.name} to {conversion.path} as {conversion.format}.")
    if conversion.lost:
        report(f"Lost, because {conversion.format} cannot hold it:")
        for feature in conversion.lost:
            report(f"  {feature}")
