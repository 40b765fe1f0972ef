// Filters as the address and the server spell them. Only the server decides what one means.

import { t } from "./language.js";

const FORM = /^(.*?)(!?[=~])(.*)$/s;

export const idField = () => ({ name: "id", label: "id", heading: t("Id"), kind: "text" });

export const isFilterable = ({ name }) => !/[=~]|!$/.test(name);

export const condition = (field, test, value) => `${field.name}${test}${value}`;

export function parts(text) {
  const [, name = text, test = "", value = ""] = text.match(FORM) ?? [];
  return { name, test, value };
}

export const isOn = (text, field) =>
  [field.name, field.label.toLowerCase(), field.role].includes(parts(text).name.trim().toLowerCase());

function spanInWords(value) {
  const [, first, last] = value.match(/^(.*?)\.\.(.*)$/) ?? [];
  if (first && last) return t("{first} to {last}", { first, last });
  return first ? t("from {first}", { first }) : last && t("up to {last}", { last });
}

export function inWords(text, fields) {
  const { name, test, value: typed } = parts(text), candidates = fields.filter((each) => isOn(text, each));
  const found = candidates.find((each) => each.name === name.trim().toLowerCase()) ?? candidates[0];
  const span = ["date", "number"].includes(found?.kind) && spanInWords(typed);
  const said = { field: found?.heading ?? name, value: span || typed };
  if (!test) return text;
  if (test.endsWith("=") && !typed.trim()) return test === "=" ? t("{field} is missing", said) : t("{field} is not missing", said);
  // A date such as "before 1878" passes every date that overlaps it, which a reader would not guess.
  if (test === "=" && found?.kind === "date" && !span && !/^\d{4}$/.test(typed)) return t("{field} overlaps “{value}”", said);
  return {
    "=": t("{field}: {value}", said), "~": t("{field} contains {value}", said),
    "!=": t("{field} is not {value}", said), "!~": t("{field} does not contain {value}", said),
  }[test];
}
