// The box in which a message is written: its text, its files, what it replies to, and command completion.

import { button, h, put, toast } from "../../dom.js";
import { icon } from "../../icons.js";

const MAX_FILES = 10,
  MAX_BYTES = 20_000_000,
  MAX_TEXT = 200_000;

const shortened = (text) => text.replace(/^(.{59}).{2,}/su, "$1…");

/** `unfinished` holds the text, the files and the reply, and outlives the page. */
export function composer(commands, unfinished, send) {
  const chips = h("div.chips"),
    hints = h("div.hints");
  const text = h("textarea", {
    rows: 1,
    dir: "auto",
    placeholder: "Write to Sayso, or type /",
    "aria-label": "Message",
  });
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => attach(picker.files) });

  function draw() {
    const { files, reply } = unfinished;
    if (text.value !== unfinished.text) text.value = unfinished.text;
    const chip = (label, without) => button([h("bdi", label), " ✕"], () => change(without), "chip");
    put(
      chips,
      reply && chip(`Reply to: ${reply.text}`, { reply: null }),
      files.map((file) => chip(file.name, { files: files.filter((other) => other !== file) })),
    );
    const matching = /^\/[\w-]*$/.test(text.value)
      ? commands.filter(({ name }) => `/${name}`.startsWith(text.value))
      : [];
    put(
      hints,
      matching.map(({ name, usage, description }) =>
        button([h("code", `/${name} ${usage}`), h("span", description)], () => change({ text: `/${name} ` }), "quiet"),
      ),
    );
    queueMicrotask(fit);
  }

  function change(values) {
    unfinished.change(values);
    draw();
    text.focus();
  }

  function fit() {
    text.style.height = "auto";
    text.style.height = `${text.scrollHeight}px`;
  }

  function attach(chosen) {
    const files = [...unfinished.files, ...chosen];
    picker.value = "";
    if (files.length > MAX_FILES || files.reduce((sum, file) => sum + file.size, 0) > MAX_BYTES) {
      toast(`A message may have ${MAX_FILES} files, of ${MAX_BYTES / 1e6} MB in all.`);
    } else if (files.length) change({ files });
  }

  async function submit() {
    await unfinished.restored;
    const { text: written, files, reply } = unfinished;
    if (!written.trim() && !files.length) return;
    if (written.length > MAX_TEXT)
      return toast(`That is over ${MAX_TEXT.toLocaleString()} characters. Send it as a file.`);
    send({ text: written.trim(), files, replyTo: reply?.id });
    change({ text: "", reply: null, files: [] });
  }

  text.oninput = () => change({ text: text.value });
  text.onpaste = ({ clipboardData }) => clipboardData.getData("text") || attach(clipboardData.files);
  text.onkeydown = (event) => {
    const keyboard = !matchMedia("(pointer: coarse)").matches;
    if (event.key === "Enter" && keyboard && !event.shiftKey && !event.isComposing) submit();
    else if (event.key === "Tab" && !event.shiftKey && hints.firstChild) hints.firstChild.click();
    else return;
    event.preventDefault();
  };
  const tool = (name, label, style, onclick) =>
    h(`button.${style}`, { title: label, "aria-label": label, onclick }, icon(name));
  const box = h(
    "div.box",
    tool("attach", "Attach files", "quiet", () => picker.click()),
    text,
    tool("send", "Send", "primary", submit),
  );
  draw();
  unfinished.restored.then((lost) => {
    draw();
    if (lost.length) toast(`The browser no longer has ${lost.splice(0).join(", ")}. Attach it again.`);
  });
  return {
    element: h("div.composer", hints, chips, box, picker),
    attach,
    replyTo: ({ id, text: quoted }) => change({ reply: { id, text: shortened(quoted) } }),
    prepend: (written) => change({ text: [written, unfinished.text].filter(Boolean).join("\n") }),
  };
}
