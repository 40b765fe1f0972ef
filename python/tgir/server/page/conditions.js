// Filters as the address and the server spell them. Only the server decides what one means.

const FORM = /^(.*?)(!?[=~])(.*)$/s;
const TESTS = { "~": " contains", "!=": " is not", "!~": " does not contain" };

export const isFilterable = ({ name }) => !/[=~]|!$/.test(name);

export const condition = (field, test, value) => `${field.name}${test}${value}`;

export function parts(text) {
  const [, name = text, test = "", value = ""] = text.match(FORM) ?? [];
  return { name, test, value };
}

export const isOn = (text, field) =>
  [field.name, field.label.toLowerCase()].includes(parts(text).name.trim().toLowerCase());

export function inWords(text, fields) {
  const { name, test, value } = parts(text), field = fields.find((each) => isOn(text, each));
  const [, first, last] = (["date", "number"].includes(field?.kind) && value.match(/^(.*?)\.\.(.*)$/)) || [];
  const span = first && last ? `${first} to ${last}` : first ? `from ${first}` : last && `up to ${last}`;
  return `${field?.label ?? name}${TESTS[test] ?? ":"} ${span || value}`;
}
