// Filters as the address and the server spell them. Only the server decides what one means.

const FORM = /^(.*?)(!?[=~])(.*)$/s;
const TESTS = { "~": " contains", "!=": " is not", "!~": " does not contain" };

export const ID_FIELD = { name: "id", label: "Id", kind: "text" };

export const isFilterable = ({ name }) => !/[=~]|!$/.test(name);

export const condition = (field, test, value) => `${field.name}${test}${value}`;

export function parts(text) {
  const [, name = text, test = "", value = ""] = text.match(FORM) ?? [];
  return { name, test, value };
}

export const isOn = (text, field) =>
  [field.name, field.label.toLowerCase(), field.role].includes(parts(text).name.trim().toLowerCase());

export function inWords(text, fields) {
  const { name, test, value } = parts(text), candidates = fields.filter((each) => isOn(text, each));
  const field = candidates.find((each) => each.name === name.trim().toLowerCase()) ?? candidates[0];
  if (test.endsWith("=") && !value.trim()) return `${field?.label ?? name} is ${test === "=" ? "" : "not "}missing`;
  const [, first, last] = (["date", "number"].includes(field?.kind) && value.match(/^(.*?)\.\.(.*)$/)) || [];
  const span = first && last ? `${first} to ${last}` : first ? `from ${first}` : last && `up to ${last}`;
  return `${field?.label ?? name}${TESTS[test] ?? ":"} ${span || value}`;
}
