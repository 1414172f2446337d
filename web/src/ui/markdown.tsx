// Markdown becomes elements that are made here, one by one. No text is ever parsed as HTML,
// and an image is a link to it.
import { Lexer, type MarkedToken, type Token } from "marked";
import { type ComponentChildren, h, type VNode } from "preact";
import { useMemo } from "preact/hooks";
import { plain } from "./format";
import { Clipped } from "./parts";

/** The lexer's time grows with the square of these, so past them text stays as it is. */
const MAX_LENGTH = 60_000;
const MAX_MARKS = 600;

const all = (tokens: Token[] = []): ComponentChildren => (tokens as MarkedToken[]).map(one);

function linked(target: string, label: ComponentChildren): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(target)) return <span title={target}>{label}</span>;
  return (
    <a href={target} title={target} target="_blank" rel="noopener noreferrer nofollow">
      {label}
    </a>
  );
}

function one(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "heading":
      return <p class={`heading level${token.depth}`}>{all(token.tokens)}</p>;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "code":
      return <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "list": {
      const items = token.items.map((item) => h("li", null, all(item.tokens)));
      return token.ordered ? <ol start={token.start || undefined}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table": {
      const row = (cells: typeof token.header): VNode =>
        h(
          "tr",
          null,
          ...cells.map((cell) => h(cell.header ? "th" : "td", { class: cell.align ?? undefined }, all(cell.tokens))),
        );
      return (
        <table>
          <thead>{row(token.header)}</thead>
          <tbody>{token.rows.map(row)}</tbody>
        </table>
      );
    }
    case "link":
      return linked(token.href, all(token.tokens));
    case "image":
      return linked(token.href, `[image: ${token.text || token.href.slice(0, 80)}]`);
    case "text":
      return token.tokens ? all(token.tokens) : token.text;
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p class="verbatim">{token.raw.trimEnd()}</p> : token.raw;
    default:
      return token.raw;
  }
}

function render(text: string): ComponentChildren {
  const prose = text.replace(/^ *```[\s\S]*?^ *```/gm, "");
  const tame = prose.split("\n\n").every((block) => block.replace(/[^*_[~<>]/g, "").length <= MAX_MARKS);
  try {
    if (text.length <= MAX_LENGTH && tame) return all(Lexer.lex(text, { gfm: true, breaks: true }));
  } catch {
    // It is nested too deeply.
  }
  return <p class="verbatim">{text}</p>;
}

function Rendered({ text }: { text: string }): VNode {
  return <div class="markdown">{useMemo(() => render(plain(text)), [text])}</div>;
}

export function Markdown({ text, lines = 120 }: { text: string; lines?: number }): VNode {
  return (
    <Clipped text={text} lines={lines}>
      {(shown) => <Rendered text={shown} />}
    </Clipped>
  );
}
