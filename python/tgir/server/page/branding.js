// The archive's own name, logo, colour and links.

import { byId, fill, make } from "./dom.js";
import { outward, withLinks } from "./text.js";

export function showBranding({ title, credit, has_logo: hasLogo, colour, links }) {
  fill(byId("name"), hasLogo && make("img", { src: "logo", alt: "" }), make("span", {}, title));
  if (hasLogo) document.querySelector("link[rel=icon]").href = "logo";
  if (colour) document.documentElement.style.setProperty("--brand", colour);
  document.documentElement.classList.toggle("branded", Boolean(colour));
  fill(byId("credit"), ...withLinks(credit));
  fill(byId("links"), ...links.map(({ label, url }) => make("li", {}, outward(url, {}, label))));
  byId("links").hidden = !links.length;
  byId("foot").hidden = !credit && !links.length;
}
