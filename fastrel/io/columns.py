"""What the names of a table's columns say about their roles."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

_MOST_EDGE_COLUMNS = 256
_THING = r"(?:node|vertex|user|id|name|label)*"
_ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("src|source|origin", "dst|dest|destination|tgt|trg|target"),
    ("sender", "receiver|recipient"),
    ("citing", "cited"),
    ("subject", "object"),
    ("follower", "followee|followed"),
    ("ego", "alter"),
    ("start(?=node|id)", "end"),
]
_TWINS = re.compile(r"(.*[^\d\n])(?:1(.*)\n\1[2]\2|0\n\1[1])|(.*)(?:a\n\3b|i\n\3j|u\n\3v)|s\nt|v\nw")
# A column of people beside a column of things makes two modes.
_PEOPLE = "user|person|people|author|actor|customer|member|student|employee|reviewer"
_THINGS = "item|movie|film|product|book|song|track|artist|paper|page|group|tag|event|course|project|company"
_THINGS += "|business|article|post|video|venue"
_PARTNER = "(friend|neighbou?r|coauthor|manager|parent|child|alter|tail)s?( id| name)?"
# Words that head a column of ids, but are unlikely to be one.
_NOUN = (
    rf"(first|second)?({_PEOPLE}|{_THINGS}|id|name|node|vertex|friend|coauthor|character|gene|protein|word|city"
    r"|country|parent|child|manager|ego|alter|head|tail|start|end|left|right|col|column)s?(id|name)?(\d*|[a-z])"
    r"|[vx]\d+"
)

# The names of the other roles, in the form that `words` gives.
WEIGHT = r"(edge |link )?weights?"
VAGUE_WEIGHT = r"w|wt|value|count|strength|freq|frequency|rating|signs?"
SIGN = r"(edge |link )?(signs?|polarity)"
TIME = (
    r"(.* )?(date|dates|datetime|timestamp|at)|(date|timestamp) .*|(date |unix |event |edge |start )?times?"
)
VAGUE_TIME = r"t|ts|when|created|sent|since|year|month|week|day|period"
LAYER = r"layers?"
VAGUE_LAYER = r"(edge |link |relation |relationship )?(type|kind)|relation(ship)?|interaction"
ROW_NUMBER = r"unnamed 0|index level 0|index|row|no|edge|edge id"


def words(name: Any) -> str:
    """A name in lower-case words, without a unit in brackets or Neo4j's types: "sentAt:int" is "sent at"."""
    name = re.sub(r"(?<=\w) ?(\(.*\)|:(int|long|float|double|string|date|datetime))$", "", str(name))
    name = re.sub(r"^(_start|_end)$", r"\1 id", name)  # as Neo4j's APOC writes them
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def simplify(name: Any) -> str:
    return words(name).replace(" ", "")


def named(pattern: str, names: Sequence[Any]) -> list[int]:
    """The columns whose `words` match."""
    return [column for column, name in enumerate(names) if re.fullmatch(pattern, words(name))]


def named_ends(names: Sequence[Any]) -> tuple[int, int] | None:
    """The columns whose names say that they hold a link's two ends."""
    simple = list(map(simplify, names[:_MOST_EDGE_COLUMNS]))
    for around in ("", _THING):
        for pair in _ENDS:
            patterns = (re.compile(f"{around}(?:{end}){around}") for end in pair)
            sources, targets = (list(filter(pattern.fullmatch, simple)) for pattern in patterns)
            if sources and targets:
                return simple.index(sources[0]), simple.index(targets[0])
    return None


def are_twins(first: Any, second: Any) -> bool:
    """Whether two names are like author1 and author2, gene_a and gene_b, or i and j."""
    letters = (re.sub(r"[\W_]", "", str(name).casefold()) for name in (first, second))
    return bool(_TWINS.fullmatch("\n".join(letters)))


def twin_names(names: Sequence[Any]) -> int | None:
    """The first of two neighbours that are twins."""
    return next(
        (at for at, pair in enumerate(pairwise(names[:_MOST_EDGE_COLUMNS])) if are_twins(*pair)), None
    )


def are_nouns(names: Sequence[str]) -> bool:
    return all(re.fullmatch(_NOUN, simplify(name)) for name in names)


def name_one_mode(first: Any, second: Any) -> bool:
    """Whether two names are for the same kind of node, as source and target or user and friend are."""
    names = [first, second]
    return bool(named_ends(names) or are_twins(first, second) or named(_PARTNER, names))


def name_two_modes(first: Any, second: Any) -> bool:
    """Whether the names are for people and things, as user_id and movie_id are, or for two Neo4j labels."""
    if spaces := re.fullmatch(r".*:START_ID\((.+)\) .*:END_ID\((.+)\)", f"{first} {second}"):
        return spaces[1] != spaces[2]
    names = [simplify(first), simplify(second)]
    return all(named(f"({kind})s?(id|name)?", names) for kind in (_PEOPLE, _THINGS))


def find_column(choice: str | int, names: Sequence[Any], option: str) -> int:
    """The column that the user chose, by name or by number from 0."""
    for spell in (str, simplify):
        spellings = [spell(name) for name in names]
        if isinstance(choice, str) and spell(choice) and spell(choice) in spellings:
            return spellings.index(spell(choice))
    if str(choice).isdecimal() and int(choice) < len(names):
        return int(choice)
    raise ValueError(f"{option}={choice!r} is not a column; the columns are {list_names(names)}")


def list_names(names: Sequence[Any]) -> str:
    more = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
    return ", ".join(map(repr, names[:12])) + more
