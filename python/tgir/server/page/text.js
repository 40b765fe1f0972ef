// A catalogue's text, in which only http and https addresses become links.

import { make } from "./dom.js";

export const WEB_ADDRESS = /(https?:\/\/[^\s<>"]*[^\s<>".,;:!?'\]])/i;

// Returns a link that leaves the page. It opens beside it, so that a dropped picture and any marks are kept.
export const outward = (href, properties, ...children) =>
  make("a", { href, target: "_blank", rel: "noopener noreferrer", ...properties }, ...children);

// Returns what a record is called: its caption, or else its file's name without the folder and the suffix.
export const nameOf = ({ id, caption }) => caption || id.replace(/\/+$/, "").replace(/^.*\//s, "").replace(/\.[a-z]\w{1,3}$/i, "") || id;

// Returns a record's date and creator, as one line.
export const bylineOf = ({ date, creator }) => [date, creator].filter(Boolean).join(" · ");

export function withLinks(text) {
  return text.split(WEB_ADDRESS).flatMap((piece, at) => {
    if (at % 2 === 0 || !URL.canParse(piece)) return [piece];
    const address = piece.includes("(") ? piece : piece.replace(/\)+$/, "");
    return [outward(address, {}, address), piece.slice(address.length)];
  });
}
