// Search by name. Case, accents, punctuation and the order of the words do not matter.

// Letters that Unicode does not split into a plain letter and an accent.
const PLAIN_LETTERS = {
  ø: "o",
  ł: "l",
  đ: "d",
  ð: "d",
  ħ: "h",
  ı: "i",
  ß: "ss",
  æ: "ae",
  œ: "oe",
  þ: "th",
  ς: "σ",
};
const SPECIAL_LETTER = new RegExp(`[${Object.keys(PLAIN_LETTERS).join("")}]`, "g");

/** Plain lower-case words, with one space between them. */
function fold(text) {
  if (/^[a-z0-9]*$/i.test(text)) return text.toLowerCase();
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(SPECIAL_LETTER, (letter) => PLAIN_LETTERS[letter])
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim();
}

/** The positions of the names that hold every word typed: the very name first, then the closest. */
function matches(typed, names, foldedNames) {
  const query = fold(typed);
  const words = query.split(" ");
  const ranks = [[], [], [], []];
  foldedNames.forEach((folded, at) => {
    const joined = folded.replaceAll(" ", "");
    if (query ? !words.every((word) => joined.includes(word)) : !names[at].includes(typed)) return;
    const startsWords = words.every((word) => ` ${folded}`.includes(` ${word}`));
    ranks[
      names[at] === typed ? 0 : startsWords && folded.length === query.length ? 1 : startsWords ? 2 : 3
    ].push(at);
  });
  return ranks.flat();
}

// Where a column gives the nodes their names, their ids find them too.
const foldedNodes = once(() =>
  NAMES.map((name, node) => fold(DATA.nodes.ids ? `${name} ${DATA.nodes.ids[node]}` : name)),
);
const findNodes = (typed) => matches(typed, NAMES, foldedNodes());

function findGroups(typed, view) {
  view.folded ??= view.names.map((name, group) => fold(`${name} group ${group}`));
  return matches(typed, view.names, view.folded).filter((group) => view.sizes[group]);
}
