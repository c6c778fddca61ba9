"""Reads the public declarations of a header, with their `///` comments and without their bodies.

This is no C++ parser. It relies on clang-format, which puts a space before the brace of a body and none before the
brace of an initializer.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

TOKEN = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | ^\#(?:\\\n|[^\n])* | R"(\w*)\(.*?\)\1" | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])+'
        | \d[\w']* | \w+ | \s+ | :: | -> | .""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
NOISE = re.compile(r"\[\[.*?\]\] ?|\bFLOPWISE_(?:INLINE\w*|COLD|FLATTEN|STAGE) ?|\binline | noexcept\b(?!\()")
TYPE = re.compile(r"(struct|class|union|enum class|enum) (?:alignas\(.*?\) )?([\w:]+)")
OPERATOR = re.compile(r"\boperator(?:\(\)|\[\]|[^\w\s(]+| [^(]+)")


@dataclass
class Declaration:
    text: str  # On one line, and without a body or a semicolon.
    comment: list[str]  # The lines of the `///` comment above it.
    remark: str = ""  # The `///<` comment after it.
    joined: bool = False  # No blank line and no comment parts it from the declaration before it.
    members: "list[Declaration] | None" = None  # The public members of a class, or the values of an enumeration.
    body: str = ""  # Of a constructor, with its initializers.
    namespace: str = ""
    name: str = field(init=False)

    def __post_init__(self) -> None:
        self.name = name_of(self.text)


def closing(text: str, start: int, pair: str) -> int:
    """The position after the bracket that closes the first one from `start` on. Parentheses hide angle brackets."""
    depth = hidden = 0
    for at in range(start, len(text)):
        if pair == "<>":
            hidden += DEPTH.get(text[at], 0)
        if not hidden and text[at] in pair:
            depth += 1 if text[at] == pair[0] else -1
            if depth == 0:
                return at + 1
    return len(text)


def split_template(text: str) -> tuple[list[str], str]:
    """The template head and the requires clause of a declaration, and the rest of it."""
    heads = []
    if text.startswith("template <"):
        end = closing(text, 0, "<>")
        heads, text = [text[:end]], text[end:].lstrip()
    if re.match(r"requires\b", text):
        end = 0
        while term := re.match(r"(?:requires| &&| \|\|) ?(requires ?|[\w:]*)", text[end:]):
            end += term.end()
            for pair in ("()", "{}") if term[1].startswith("requires") else ("<>", "()"):
                if text[end:].startswith((pair[0], " {") if pair == "{}" else pair[0]):
                    end = closing(text, end, pair)
            if term[1].startswith("requires") and not text[:end].endswith("}"):
                return [*heads, text], ""
        heads, text = [*heads, text[:end]], text[end:].lstrip()
    return heads, text


def outline(text: str) -> str:
    """A declaration without its template head and without what stands in brackets."""
    text = OPERATOR.sub("operator", split_template(text)[1])
    text = re.sub(r'"(?:\\.|[^"\\])*"', '""', text)
    while (shorter := re.sub(r"<[^<>(){}]*>", "", text)) != text or (
        shorter := re.sub(r"\([^()]*\)", "\0", re.sub(r"\{[^{}]*\}", "", text))
    ) != text:
        text = shorter
    return text.replace("decltype\0", "auto").replace("\0", "()")


def name_of(text: str) -> str:
    plain = outline(text)
    if kind := TYPE.match(plain):
        return kind[2]
    words = re.findall(r"~?\w+", re.split(r" =|[(,\[]", plain)[0])
    if words[-1:] == ["operator"] and (operator := OPERATOR.search(split_template(text)[1])):
        return operator[0]
    return words[-1] if words else ""


def one_line(tokens: list[str]) -> str:
    text = " ".join("".join(token for token in tokens if not token.startswith(("//", "/*", "#"))).split())
    return NOISE.sub("", re.sub(r"(?<=[(<])(?<! <)(?<!<<) (?=\S)|(?<=\S) (?=[,)])", "", text))


def without_initializers(text: str) -> str:
    """A constructor without the initializers of its members."""
    for colon in re.finditer(r"\) : ", text):
        if text.count("(", 0, colon.end()) == text.count(")", 0, colon.end()):
            return text[: colon.start() + 1]
    return text


class Reader:
    def __init__(self, source: str) -> None:
        self.tokens: Iterator[str] = (match[0] for match in TOKEN.finditer(source))
        self.details: list[str] = []  # The text of each `detail` namespace so far.

    def inherited(self, text: str, name: str) -> list[Declaration]:
        """The public members that a class gets from a base in a `detail` namespace of the same header."""
        base = re.search(r" : (?:public )?detail::(\w+)", text)
        if base is None or (text.startswith("class") and "public" not in base[0]):
            return []
        hidden = [found for detail in self.details if base[1] in detail for found in Reader(detail).scope()]
        members = [member for found in hidden if found.name == base[1] for member in found.members or []]
        return [replace(member, text=re.sub(rf"\b{base[1]}\b", name, member.text)) for member in members]

    def rest_of_braces(self) -> list[str]:
        """The tokens up to and including the brace that closes the one just read."""
        depth, found = 1, []
        for token in self.tokens:
            found.append(token)
            depth += (token == "{") - (token == "}")
            if depth == 0:
                break
        return found

    def statement(self, first: str, ends: str) -> tuple[str, str]:
        """The text up to one of `ends` or to the brace of a body, and the token that ended it."""
        found, depth = [first], DEPTH.get(first, 0)
        for token in self.tokens:
            if depth == 0 and token in ends:
                return one_line(found), token
            if depth == 0 and token == "{":
                plain = outline(one_line(found))
                if found[-1].isspace() and plain and " =" not in plain:
                    return one_line(found), token
                found += [token, *self.rest_of_braces()]
            elif not token.startswith("/*"):
                depth += DEPTH.get(token, 0)
                found.append(token)
        return one_line(found), ""

    def scope(self, namespace: str = "", kind: str = "namespace") -> list[Declaration]:
        """The public declarations up to the end of a namespace, a class or an enumeration."""
        found: list[Declaration] = []
        comment: list[str] = []
        last = None
        public, joined, grouped = kind != "class", False, False
        for token in self.tokens:
            if token == "}":
                break
            if token.startswith("///<"):
                if last:
                    last.remark = f"{last.remark} {token[4:].strip()}".strip()
            elif token in ("///@{", "///@}"):
                grouped, joined = token == "///@{", False
            elif token.startswith("///"):
                comment.append(token[4:])
            elif token.count("\n") > 1 and token.isspace():
                joined = joined and grouped
            elif token in ("public", "protected", "private"):
                public, joined = token == "public", False
            elif not (token.isspace() or token in ";:" or token.startswith(("//", "/*", "#"))):
                text, end = self.statement(token, ",}" if kind.startswith("enum") else ";")
                last = Declaration(without_initializers(text), comment, joined=joined and not comment)
                last.namespace, comment, joined = namespace, [], True
                if text.startswith("namespace") and end == "{":
                    inner = f"{namespace}::{text.removeprefix('namespace').strip()}".removeprefix("::")
                    if "detail" in inner.split("::"):
                        self.details.append("".join(self.rest_of_braces()))
                    else:
                        found += self.scope(inner)
                    joined = False
                    continue
                if end == "{" and (head := TYPE.match(outline(text))):
                    last.members = self.scope(namespace, head[1])
                    constructs = head[1] == "struct" and any(
                        re.match(r"using (\w+)::\1$", m.text) for m in last.members
                    )
                    inherited = self.inherited(split_template(text)[1], last.name)
                    last.members += [member for member in inherited if constructs or member.name != last.name]
                elif end == "{":
                    last.body = text.removeprefix(last.text) + one_line(self.rest_of_braces()[:-1])
                if public:
                    found.append(last)
                if end == "}":
                    break
        return found


def public_declarations(source: str) -> list[Declaration]:
    return [found for found in Reader(source).scope() if found.namespace.split("::")[0] == "flopwise"]
