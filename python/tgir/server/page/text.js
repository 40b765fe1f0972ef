// A catalogue's text, in which only http and https addresses become links.

import { make } from "./dom.js";

export const WEB_ADDRESS = /(https?:\/\/[^\s<>"]*[^\s<>".,;:!?'\]])/i;

export function withLinks(text) {
  return text.split(WEB_ADDRESS).flatMap((piece, at) => {
    if (at % 2 === 0 || !URL.canParse(piece)) return [piece];
    const address = piece.includes("(") ? piece : piece.replace(/\)+$/, "");
    const properties = { href: address, target: "_blank", rel: "noopener noreferrer" };
    return [make("a", properties, address), piece.slice(address.length)];
  });
}
