"""A lexer of one regular expression.

It is several times as fast as xDSL's, whose pattern for strings also takes exponential time on
one that is never closed.
"""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import (
    KIND_BY_PUNCTUATION_SPELLING,
    MLIRLexer,
    MLIRToken,
    MLIRTokenKind,
    StringLiteral,
)

SPACE = r"(?:\s++|//[^\n]*+)*+"
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_SUFFIX = r"(?:[0-9]++|[a-zA-Z$._-][\w$.-]*+)"
_PUNCTUATION = sorted(KIND_BY_PUNCTUATION_SPELLING, key=len, reverse=True)
_PATTERNS = {
    "PUNCTUATION": "|".join(map(re.escape, _PUNCTUATION)),
    "BARE_IDENT": r"[a-zA-Z_][\w$.]*+",
    "PERCENT_IDENT": f"%{_SUFFIX}",
    "FLOAT_LIT": r"[0-9]++\.[0-9]*+(?:[eE][+-]?[0-9]++)?",
    "INTEGER_LIT": r"0x[0-9a-fA-F]++|[0-9]++",
    "STRING_LIT": _STRING,
    "AT_IDENT": rf"@(?:[a-zA-Z_][\w$.]*+|{_STRING})",
    "HASH_IDENT": f"#{_SUFFIX}",
    "CARET_IDENT": rf"\^{_SUFFIX}",
    "EXCLAMATION_IDENT": f"!{_SUFFIX}",
    "EOF": r"\Z",
    "ERROR": r".",
}
_TOKEN = re.compile(
    SPACE + "(?:" + "|".join(f"(?P<{name}>{rule})" for name, rule in _PATTERNS.items()) + ")",
    re.ASCII | re.DOTALL,
)
_KINDS = dict(MLIRTokenKind.__members__)


class Lexer(MLIRLexer):
    def lex(self) -> MLIRToken:
        match = _TOKEN.match(self.input.content, self.pos)
        assert match is not None and match.lastgroup is not None
        group = match.lastgroup
        start, self.pos = match.span(group)
        if group == "STRING_LIT":
            return self._string(StringLiteral(start, self.pos, self.input))
        span = Span(start, self.pos, self.input)
        if group == "PUNCTUATION":
            return Token(KIND_BY_PUNCTUATION_SPELLING[match[group]], span)
        if group == "ERROR":
            is_quote = match[group] == '"'
            raise ParseError(
                span, "this string is never closed" if is_quote else f"unexpected {match[group]!r}"
            )
        return Token(_KINDS[group], span)

    @staticmethod
    def _string(literal: StringLiteral) -> MLIRToken:
        if "\\" in literal.text:
            try:
                literal.bytes_contents.decode()
            except UnicodeDecodeError:
                return Token(MLIRTokenKind.BYTES_LIT, literal)
        return Token(MLIRTokenKind.STRING_LIT, literal)
