// Shows a text exactly: a character that takes no room, passes for a space or reorders a line appears as its number.

import { h } from "../../dom.js";

const UNSEEN = /((?![\t\n ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

function mark(character) {
  const number = character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return h("span.spelt", { title: "An invisible character" }, character === "\r" ? "CR" : `U+${number}`);
}

export const exactly = (text) => text.split(UNSEEN).map((piece, place) => (place % 2 ? mark(piece) : piece));
