"""Takes a bash command apart with tree-sitter, and notes wherever bash might read it differently."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_STRUCTURE = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "redirected_statement"),
    *("if_statement", "elif_clause", "else_clause", "while_statement", "do_group", "variable_assignments"),
}
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_EXPRESSIONS = ("unary_expression", "binary_expression", "parenthesized_expression")
_BETWEEN_WORDS = re.compile(r"[ \t]([ \t]|\\\n)*")
_BETWEEN_COMMANDS = re.compile(r"([ \t\n]([ \t\n]|\\\n)*)?")
_ENDS_A_LINE = re.compile(r"(?<!\\)\n")
_BARE = re.compile(r"(\\.|[^\s\\`$'\"();&|<>])+")
_QUOTED = re.compile(r"(\\.|[^\\`$\"]|\$(?![\w({\[@*#?$!\\-]))*", re.DOTALL)
# Other forms evaluate a variable's text as arithmetic or as a prompt, which can run commands.
_INERT = re.compile(r"\$[\w@*#?$!-]+|\$\{#?\w+((:?-|##?|%%?)[\w./*: -]*)?\}|\$\(\([\d\s()+*/%-]+\)\)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_ASSIGNS = re.compile(r"[A-Za-z_][A-Za-z0-9_]*[\[+=]")
"""To bash, a word such as `1=a` or `é=a` is the name of a program."""
_AFTER_BRACE = re.compile(rb"(\{[0-9.]*+)([\x80-\xff]+)")
"""The grammar's scanner gives the character here to C's `isdigit`, which can crash on one that is not ASCII."""
_HARMLESS_TARGETS = ("/dev/null", "/dev/stdout", "/dev/stderr")


@dataclass(frozen=True, slots=True)
class Word:
    """One word of a simple command: its program, or an argument."""

    text: str
    """Without its quotes. An expansion stays as it was written."""
    computed: bool = False
    """Only running the command would show its value."""
    glob: bool = False


@dataclass(slots=True)
class Script:
    """All that was found in a bash command, with its nesting flattened."""

    commands: list[list[Word]] = field(default_factory=list)
    """The simple commands, however deeply nested, as far as they could be made out."""
    assignments: list[tuple[str, bool]] = field(default_factory=list)
    """`NAME=value`, and whether a command gets it in its environment."""
    redirections: list[tuple[str, Word]] = field(default_factory=list)
    """`<` or `>`, and the file."""
    forks_itself: bool = False
    understood: bool = True


def parse(command: str) -> Script:
    """Take a command apart. Wherever bash might read it differently, the script is marked as not `understood`."""
    parser = Parser(Language(tree_sitter_bash.language()))
    script, sound = _read(parser, command)
    if not sound:
        # A fault can swallow the commands around it, which bash may still run. The hard blocks must see those.
        for piece in (*command.split("\n"), *re.split(r"[\n;]|&&|\|\|", command)):
            found, sound = _read(parser, piece)
            if sound:
                script.commands += found.commands
                script.redirections += found.redirections
                script.forks_itself |= found.forks_itself
    return script


def _read(parser: Parser, command: str) -> tuple[Script, bool]:
    """The script, and whether the grammar found no fault in it."""
    source = command.encode(errors="replace")
    # The tree gives only places, and the text is read from `source`, so a stand-in of the same length changes no word.
    root = parser.parse(_AFTER_BRACE.sub(lambda found: found[1] + b"x" * len(found[2]), source)).root_node
    reader = _Reader(source)
    reader.require(not root.has_error and not _CONTROL.search(command))
    reader.require(not (source[: root.start_byte] + source[root.end_byte :]).strip())
    if root.children:  # The grammar takes an escaped space at either end for a blank, and bash takes it for a word.
        ends = (source[: root.children[0].start_byte], source[root.children[-1].end_byte :])
        reader.require(all(_BETWEEN_COMMANDS.fullmatch(end.decode(errors="replace")) for end in ends))
    try:
        reader.statement(root)
    except RecursionError:
        reader.require(False)
    return reader.script, not root.has_error


class _Reader:
    """Walks a syntax tree and fills a `Script`."""

    def __init__(self, source: bytes) -> None:
        self.source, self.script = source, Script()

    def require(self, condition: object) -> None:
        """Mark the script as not understood, unless the condition holds."""
        self.script.understood &= bool(condition)

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def gaps(self, nodes: list[Node]) -> list[str]:
        return [self.source[a.end_byte : b.start_byte].decode(errors="replace") for a, b in pairwise(nodes)]

    def statement(self, node: Node) -> None:
        match node.type:
            case "command" | "declaration_command" | "unset_command" | "test_command":
                self.command(node)
            case "file_redirect":
                self.redirect(node)
            case "heredoc_redirect":
                self.heredoc(node)
            case "herestring_redirect":
                self.require(len([self.word(n) for n in node.named_children if n.type != "file_descriptor"]) == 1)
            case "variable_assignment":
                self.assignment(node, exported=False)
            case "comment":
                self.require(not self.source[: node.start_byte][-1:].strip())
            case "for_statement":
                name, *values, body = node.named_children
                self.script.assignments.append(
                    (f"{self.text(name)}={' '.join(self.word(v).text for v in values)}", False)
                )
                self.statement(body)
            case kind:
                # `((` is arithmetic, and to bash `{ls` and `!ls` are the names of programs.
                self.require(kind in _STRUCTURE and not re.match(r"\(\(|[{!]\S", self.text(node)))
                self.statements(node)

    def statements(self, node: Node) -> None:
        self.require(all(map(_BETWEEN_COMMANDS.fullmatch, self.gaps(node.children))))
        first = len(self.script.commands)
        for child in node.named_children:
            self.statement(child)
        if node.type == "function_definition" and re.search(r"(?<![&|>])[&|](?![&|>])", self.text(node)):
            calls = [words[0].text for words in self.script.commands[first:]]
            self.script.forks_itself |= calls.count(self.text(node.named_children[0])) > 1

    def command(self, node: Node) -> None:
        children = self.flat(node)
        self.require(all(map(_BETWEEN_WORDS.fullmatch, self.gaps(children))))
        words: list[Word] = []
        for gap, child in zip(["", *self.gaps(children)], children, strict=False):
            # After a long pipeline, the grammar can take the next line for more arguments, and find no fault in that.
            if words and node.type == "command" and _ENDS_A_LINE.search(gap):
                self.script.commands.append(words)
                words = []
            if child.type.endswith("_redirect"):
                self.statement(child)
            elif child.type == "variable_assignment" and node.type == "command":
                self.assignment(child, exported=True)
            elif node.type != "command" and (not child.is_named or child.type in ("test_operator", "variable_name")):
                # Inside single brackets these are redirections and lists, whatever the grammar says.
                self.require(self.text(node).startswith("[[") or not set(child.type) & set("<>&|()"))
                words.append(Word(self.text(child)))
            else:
                words.append(self.word(child))
        if words:
            self.script.commands.append(words)

    def assignment(self, node: Node, *, exported: bool) -> None:
        self.require(_ASSIGNS.match(self.text(node)))
        self.script.assignments.append((self.word(node).text, exported))

    def flat(self, node: Node) -> list[Node]:
        groups = ("command_name", *_EXPRESSIONS)
        return [leaf for child in node.children for leaf in (self.flat(child) if child.type in groups else [child])]

    def redirect(self, node: Node) -> None:
        owner = self.script.commands[-1] if self.script.commands else []
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = node.children_by_field_name("destination")
        self.require(all(map(_BETWEEN_WORDS.fullmatch, self.gaps(targets))))
        self.require(not any("\n" in gap for gap in self.gaps(node.children)))
        self.require(all(self.text(child).isdecimal() for child in node.children_by_field_name("descriptor")))
        words = [self.word(target) for target in targets]
        if words and not operator.endswith("-"):
            target = words.pop(0)
            if not (target.text in _HARMLESS_TARGETS or (operator.endswith("&") and target.text.isdecimal())):
                self.script.redirections.append(("<" if operator == "<" else ">", target))
        # The grammar takes the arguments after a redirection for further targets.
        owner += words
        self.require(not words)

    def heredoc(self, node: Node) -> None:
        marks = {child.type: child for child in node.children}
        for child in node.named_children:
            if not child.type.startswith("heredoc_"):
                self.statement(child)
        start = self.text(marks["heredoc_start"]) if "heredoc_start" in marks else ""
        if not (delimiter := re.fullmatch(r"(['\"]?)(\w+)\1", start)):
            return self.require(False)
        _, *lines = self.text(node).split("\n")
        lines = [line.lstrip("\t") for line in lines] if "<<-" in marks else lines
        self.require(lines[-1:] == [delimiter[2]] and delimiter[2] not in lines[:-1])
        self.require(self.source[node.end_byte : node.end_byte + 1] in (b"", b"\n"))
        if not delimiter[1] and set("".join(lines)) & set("$`\\"):
            self.require(False)
            if "heredoc_body" in marks:
                self.statements(marks["heredoc_body"])

    def word(self, node: Node) -> Word:
        text = self.text(node)
        match node.type:
            case "word" | "number" | "extglob_pattern" | "variable_name" | "=" | "+=":
                self.require(_BARE.fullmatch(text))
                return Word(re.sub(r"\\(.)", r"\1", text), glob=bool(re.search(r"(?<!\\)(\\\\)*[*?\[]", text)))
            case "raw_string":
                return Word(text[1:-1])
            case "string":
                return self.string(node)
            case "concatenation" | "variable_assignment":
                self.require(not any(self.gaps(node.children)))
                pieces = [self.word(child) for child in node.children]
                bare = "".join(self.text(child) for child in node.children if child.type == "word")
                computed = any(piece.computed for piece in pieces) or ("{" in bare and ("," in bare or ".." in bare))
                return Word("".join(piece.text for piece in pieces), computed, any(piece.glob for piece in pieces))
            case kind if kind in _SUBSTITUTIONS:
                self.require(not (text.lstrip().startswith("`") and set(text.strip()[1:-1]) & set("\\`#")))
                self.require(not text.lstrip().startswith(("$((", "$`")))
                self.statements(node)
            case "ansi_c_string":
                self.require(re.fullmatch(r"\$'(\\.|[^\\'])*'", text))
            case kind:
                if not (kind == "brace_expression" or _INERT.fullmatch(text.lstrip())):
                    self.require(False)
                    self.statements(node)
        return Word(text, computed=True)

    def string(self, node: Node) -> Word:
        expansions = [child for child in node.named_children if child.type != "string_content"]
        edges = [node.start_byte + 1, *(edge for e in expansions for edge in e.byte_range), node.end_byte - 1]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            self.require(_QUOTED.fullmatch(self.source[start:end].decode(errors="replace")))
        for expansion in expansions:
            self.word(expansion)
        return Word(re.sub(r'\\\n|\\([$`"\\])', r"\1", self.text(node)[1:-1]), computed=bool(expansions))
