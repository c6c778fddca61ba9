"""Chooses what of a declaration the C++ reference shows, and lays that out as code."""

import re
import textwrap

from cpp_reader import DEPTH, TYPE, Declaration, outline, split_template

WIDTH = 110
# Overloads that the library finds by argument-dependent lookup, one for each op.
RULES_OF_OPS = {"kernel", "prepare", "backward_rule", "convention_rule"}
# Spellings that only steer deduction, conversions or the time of compiling, with what a caller sees in their place.
PLAINER = [
    (r"std::type_identity_t<((?:[^<>]|<[^<>]*>)*)>", r"\1"),
    (r"\bBasic(\w+)<(?:Deferred|detail::DeferredBy<\w+>)>", r"\1"),
    (r"^template <class (?:Deferred|= void)> ", ""),
    (r"\b(?:detail::Given|(?<!:)Later)<((?:[^<>]|<[^<>]*>)*)>", r"\1"),
    (r"detail::defaults<(?:[^<>]|<[^<>]*>)*>", "{}"),
    (r"detail::Sides\b", "PerAxis"),
    (r"detail::Flag\b", "bool"),
    (r"detail::Integer\b", "std::integral"),
    (r"\bList<", "std::vector<"),
    (r"( : (?:public )?detail::.*| final)$", ""),
    (r"(\b(?:using|concept) \w+ = )(?:.*detail::|requires).*", r"\1..."),
    (r"\{\{.{80,}", "{...}"),
]


def plain(text: str) -> str:
    for pattern, replacement in PLAINER:
        text = re.sub(pattern, replacement, text)
    return text


def is_function(declaration: Declaration) -> bool:
    return declaration.members is None and "(" in re.split(r" =", outline(declaration.text))[0]


def is_interface(declaration: Declaration) -> bool:
    """Whether a declaration in a public namespace introduces a name that users write."""
    shape = outline(declaration.text)
    return not (
        declaration.name in RULES_OF_OPS
        or re.match(r"extern |static_assert|template |using [\w:]+(,|$)|\w+\(\) ?->", shape)
        or re.search(rf"::{re.escape(declaration.name)}\(", shape)
        or (TYPE.match(shape) and declaration.members is None and not declaration.comment)
    )


def is_machinery(member: Declaration, owner: Declaration, of_op: bool) -> bool:
    heads, rest = split_template(plain(member.text))
    if re.match(
        r"static_assert|friend (class|struct)|using [^=]+$|using (Forwards|KeptAs)|(virtual )?(constexpr )?~", rest
    ):
        return True
    # Some constructors exist only to refuse a mistake with a clear message.
    if re.search(r"detail::(never<|refuse_)", member.body) or rest.endswith("= delete"):
        return True
    if re.search(rf"operator=\(|\b{owner.name}\((const )?{owner.name}&&?( \w+)?\)", rest):
        return True
    if member.name == owner.name:
        return "detail::" in rest
    if is_function(member) and re.search(r"\bChecker<|\bSpecs<|StructureChecker", rest):
        return True
    if of_op and (rest.startswith("static") or is_function(member)):
        return bool(heads) or not member.comment
    return "detail::" in rest and not (member.comment or member.remark)


def shown(declarations: list[Declaration]) -> list[Declaration]:
    """Without those whose comment says that they are no interface, and those that are joined to them."""
    kept, hidden = [], False
    for declaration in declarations:
        comment = " ".join([*declaration.comment, declaration.remark])
        hidden = "Not part of the interface" in comment or (hidden and declaration.joined and not declaration.remark)
        if not hidden:
            kept.append(declaration)
    return kept


def wrapped(text: str, indent: str) -> list[str]:
    """Breaks a long declaration after the commas of its outermost list."""
    if len(indent + text) <= WIDTH:
        return [indent + text]
    pieces, depth, angles = [""], 0, -text.startswith("template")
    for previous, letter in zip(" " + text, text):
        pieces[-1] += letter
        depth += DEPTH.get(letter, 0)
        if not pieces[-1].endswith(("operator<", "<<")):
            angles += (letter == "<") - (letter == ">" and previous not in " -")
        if letter == "," and depth <= 1 and angles <= 0:
            pieces.append("")
    lines = [indent + pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1] + piece) <= WIDTH:
            lines[-1] += piece
        else:
            lines.append(indent + "   " + piece)
    return lines


def as_comment(text: str, indent: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=indent + "// ", subsequent_indent=indent + "// ")


def member_lines(owner: Declaration, indent: str) -> list[str]:
    members = owner.members or []
    of_op = any(re.search(r"\bWork<N>& |using Forwards|Checker<.>& .*Specs<", member.text) for member in members)
    members = [member for member in shown(members) if not is_machinery(member, owner, of_op)]
    if owner.text.startswith("enum"):
        if not any(member.remark or member.comment for member in members):
            names = ", ".join(member.name for member in members)
            return textwrap.wrap(names, WIDTH, initial_indent=indent, subsequent_indent=indent)
        blocks = [[f"{indent}{member.name},"] for member in members]
    else:
        blocks = [code_lines(member, indent) for member in members]
    fitting = [
        len(block[-1]) for member, block in zip(members, blocks) if 0 < len(member.remark) < WIDTH - 5 - len(block[-1])
    ]
    lines: list[str] = []
    for at, (member, block) in enumerate(zip(members, blocks)):
        above = " ".join(member.comment)
        beside = [f"{block[-1]:{column}}  // {member.remark}" for column in (max(fitting, default=0), 0)]
        if member.remark and len(beside[1]) <= WIDTH:
            block[-1] = beside[len(beside[0]) > WIDTH]
        elif member.remark:
            above = f"{above} {member.remark}".strip()
        if at > 0 and not member.joined and (is_function(member) or is_function(members[at - 1])):
            lines.append("")
        lines += as_comment(above, indent) + block
    return lines


def code_lines(declaration: Declaration, indent: str = "") -> list[str]:
    heads, rest = split_template(plain(declaration.text))
    if indent:  # A member's constraints only keep its overloads apart.
        heads, rest = heads[:1], re.sub(r" requires\(.*", "", rest)
    rest = re.sub(r"^(enum class \w+) : .*", r"\1", rest)
    if declaration.members is None:
        rest += ";"
    elif not (inside := member_lines(declaration, indent + "  ")):
        rest += " {};"
    elif (
        rest.startswith("enum")
        and len(line := f"{indent}{rest} {{ {inside[0].strip()} }};") <= WIDTH
        and not inside[1:]
    ):
        return [line]
    else:
        top = [line for text in (*heads, rest + " {") for line in wrapped(text, indent)]
        return [*top, *([indent + " public:"] if rest.startswith("class") else []), *inside, indent + "};"]
    if len(line := indent + " ".join([*heads, rest])) <= WIDTH:
        return [line]
    return [line for text in (*heads, rest) for line in wrapped(text, indent)]
