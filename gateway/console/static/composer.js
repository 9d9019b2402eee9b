// The box in which a message is written: its text, its files, what it replies to, and command completion.

import { newId } from "./api.js";
import { button, h, put, toast } from "./dom.js";
import { icon } from "./icons.js";

const MAX_FILES = 10,
  MAX_BYTES = 20_000_000,
  MAX_TEXT = 200_000;

function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () =>
      resolve({
        name: file.name,
        type: file.type,
        data: reader.result
          .split("base64,")
          .at(-1)
          .replace(/^data:$/, ""),
      });
    reader.onerror = () => reject(new Error(`${file.name} can't be read.`));
    reader.readAsDataURL(file);
  });
}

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

  function change(values) {
    const { files, reply } = Object.assign(unfinished, values);
    if (text.value !== unfinished.text) text.value = unfinished.text;
    const chip = (label, without) => button([h("bdi", label), " ✕"], () => change(without), "chip");
    put(
      chips,
      reply && chip(`Reply to: ${reply.text.replace(/^(.{59}).{2,}/su, "$1…")}`, { reply: null }),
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
    } else change({ files });
  }

  async function submit() {
    const taken = { ...unfinished };
    if (!taken.text.trim() && !taken.files.length) return;
    if (taken.text.length > MAX_TEXT)
      return toast(`That is over ${MAX_TEXT.toLocaleString()} characters. Send it as a file.`);
    change({ text: "", files: [], reply: null });
    try {
      const files = await Promise.all(taken.files.map(encoded));
      send({ key: newId(), text: taken.text.trim(), files, reply_to: taken.reply?.id ?? "" });
    } catch (error) {
      change(taken);
      toast(error.message);
    }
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
  change({});
  return { element: h("div.composer", hints, chips, box, picker), attach, change };
}
