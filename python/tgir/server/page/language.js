// The reader's language. The code has every message in English, and messages/ has a file for each language.
// A message with a {count} may have a form for each of the language's plural categories.

const CHOSEN = "tgir-language", ATTRIBUTES = ["aria-label", "title", "placeholder"];
export const LANGUAGES = { en: "English", de: "Deutsch", fr: "Français" };
let code = "en", messages = {};

export const language = () => code;

export const figure = (number) => number.toLocaleString(code);

// Translates a message, and fills in its values. Give it as a literal, so that the tests of languages find it.
export function t(english, values = {}) {
  const forms = messages[english] ?? english;
  const template = forms.other ? forms[new Intl.PluralRules(code).select(values.count)] ?? forms.other : forms;
  return template.replace(/\{(\w+)\}/g, (_, name) => (typeof values[name] === "number" ? figure(values[name]) : values[name]));
}

// Returns a function for each text of index.html, which writes it again in the current language.
function fixedTexts() {
  const nodes = [...document.body.querySelectorAll("*")];
  const attributes = nodes.flatMap((node) => ATTRIBUTES.map((name) => node.getAttributeNode(name)));
  const texts = nodes.flatMap((node) => [...node.childNodes]).filter((node) => node.nodeType === Node.TEXT_NODE);
  return [...attributes, ...texts].filter((node) => node?.nodeValue.trim()).map((node) => {
    const written = node.nodeValue, english = written.trim();
    return () => (node.nodeValue = written.replace(english, () => t(english)));
  });
}

const rewriters = fixedTexts();

// The reader's own choice comes first, unless a link names a language. Then come the browser's.
export function preferredLanguage() {
  const wishes = [new URLSearchParams(location.search).get("lang"), localStorage.getItem(CHOSEN), ...navigator.languages];
  return wishes.map((wish) => wish?.slice(0, 2).toLowerCase()).find((wish) => Object.hasOwn(LANGUAGES, wish)) ?? "en";
}

// Loads a language. If its file cannot be fetched, the page stays as it is.
export async function speak(wanted, { isChosen = false } = {}) {
  const loaded = await fetch(`messages/${wanted}.json`).then((answer) => (answer.ok ? answer.json() : null)).catch(() => null);
  if (loaded) [code, messages] = [wanted, loaded];
  if (loaded && isChosen) localStorage.setItem(CHOSEN, code);
  for (const rewrite of rewriters) rewrite();
  document.documentElement.lang = code;
  document.documentElement.classList.add("ready");
}
