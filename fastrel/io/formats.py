"""Which format a file is in. Formats that we do not read are named, so that none passes for an edge list."""

import re
import zipfile

from fastrel.io.source import Source

FORMATS = ("table", "xlsx", "parquet", "npy", "npz", "mtx", "gml", "graphml", "gexf", "pajek", "metis")

_MAGIC = {
    rb"PAR1(?![\t -~])": "parquet",
    rb"\x93NUMPY": "npy",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook",
    rb"\x89HDF": "an HDF5 file",
    rb"MATLAB \d": "a MATLAB file",
    rb"SQLite format": "an SQLite database",
    rb"ARROW1\x00": "an Arrow file",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7-Zip or RAR archive",
    rb".{257}ustar(\x00|  \x00)": "a tar archive",
    rb"\xe2\x9b\xbe gt": "a graph-tool file",
}
# Each is matched at the first character that is neither blank nor in a comment, in any letter case.
_OPENINGS = {
    r"(<[?!].*?)?<(\w+:)?graphml\b": "graphml",
    r"(<[?!].*?)?<(\w+:)?gexf\b": "gexf",
    r"<(\?xml|!doctype|!--|html|table|svg|graph |gxl)": "an XML or HTML document",
    r'(\w+[ \t]+("[^"]*"|[\d.]+)\s+)*graph\s*\[': "gml",
    r"\*(vertices|network)\b": "pajek",
    r"\*(node|tie) data": "a NetDraw VNA file",
    r'\{\s*["}]|\[\s*([\[{\]]|"|-?\d+\s*,)': "a JSON document",
    r'(/[/*].*?\n\s*)?(strict\s+)?(di)?graph\s*("[^"\n]*"|\w+)?\s*\{': "a Graphviz DOT file",
    r"dl[\s,]+(n|nr|nm|format)\s*[=\s]\s*(\d|\w*(list|matrix))": "a UCINET DL file",
    r"nodedef>": "a GUESS GDF file",
    r"(c\b[^\n]*\n\s*)*p +[a-z]+ +\d+ +\d+": "a DIMACS file",
    r"leda\.graph": "a LEDA file",
    r"\(tlp\b": "a Tulip file",
    r"@(prefix|base) |<\w+://[^>\s]*> +<": "an RDF document",
    r">>(di)?(graph|sparse)6<<": "a graph6 file",
    r"\d+: *\d+[ ,]": "an adjacency list",
    r"\([^()\n]+,[^()\n]+\)": "a list of Python tuples",
    r"version https://git-lfs": "a Git LFS pointer",
    r"\|[^\n]*\n\s*\|[ :]*--": "a Markdown table",
}
_SUFFIXES = {
    ".graph .metis .chaco": "metis",
    ".mtx": "mtx",
    ".gml": "gml",
    ".graphml": "graphml",
    ".gexf": "gexf",
    ".adjlist .adj .lgl": "an adjacency list",
    ".sif": "a Cytoscape SIF file",
    ".tgf": "a Trivial Graph Format file",
    ".g6 .s6 .d6": "a graph6 file",
    ".json .jsonl .ndjson .cyjs": "a JSON document",
    ".yaml .yml": "a YAML document",
    ".dot .gv": "a Graphviz DOT file",
    ".dl": "a UCINET DL file",
    ".hgr": "an hMETIS hypergraph",
    ".rds .rdata .rda": "an R data file",
}


def identify(source: Source, hint: str = "") -> str:
    """One of FORMATS, by content first and by extension second. `hint` ends the refusal of a text file."""
    start, text = source.head()
    opening = re.sub(r"\A(?:\s+|[#%][^\n]*)*+", "", text)
    found = [name for magic, name in _MAGIC.items() if re.match(magic, start, re.DOTALL)]
    if start.startswith(b"PK\x03\x04"):
        found.append(_inside_zip(source))
    if re.match(r"\s*%+\s*MatrixMarket", text, re.IGNORECASE):
        found.append("mtx")
    found += [name for mark, name in _OPENINGS.items() if re.match(mark, opening, re.IGNORECASE | re.DOTALL)]
    found += [name for suffixes, name in _SUFFIXES.items() if source.suffix in suffixes.split()]
    if found and found[0] not in FORMATS:
        raise ValueError(
            f"it is {found[0]}, which fastrel does not read; "
            "give it an edge table (CSV, xlsx, Parquet), GraphML, GEXF, GML, Pajek, METIS or Matrix Market"
            + (hint if found[0] in (*_OPENINGS.values(), *_SUFFIXES.values()) else "")
        )
    return found[0] if found else "table"


def _inside_zip(source: Source) -> str:
    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
    source.allow(sum(member.file_size for member in members), "it unpacks to")
    names = [member.filename for member in members]
    if "xl/workbook.xml" in names:
        return "xlsx"
    if all(name.endswith(".npy") for name in names):
        return "npz"
    return "an OpenDocument file" if "content.xml" in names else "a ZIP archive"
