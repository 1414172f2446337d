// The events of a session. Only those near the screen are elements, so a session of any
// length scrolls alike.

import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Item } from "../model/reading";
import type { Group } from "../model/timeline";
import { offerFocus } from "./context";
import { Event, type Stage } from "./event";

const CHUNK = 40;
/** In pixels: a guess at an event's height, and how far from the screen events are kept. */
const GUESS = 56;
const MARGIN = 2000;

interface ChunkProps {
  groups: Group<Item>[];
  from: number;
  stage: Stage;
  current?: number;
  /** It must be there before it is near, since the page is about to jump to it. */
  needed: boolean;
}

function Chunk({ groups, from, stage, current, needed }: ChunkProps): VNode {
  const element = useRef<HTMLDivElement>(null);
  const height = useRef(0);
  const [near, setNear] = useState(from === 0);
  const shown = near || needed;
  const to = Math.min(from + CHUNK, groups.length);
  useEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => {
        const entry = entries.at(-1) as IntersectionObserverEntry;
        if (entry.target.firstChild) height.current = entry.boundingClientRect.height;
        setNear(entry.isIntersecting);
      },
      { rootMargin: `${MARGIN}px` },
    );
    observer.observe(element.current as Element);
    return () => observer.disconnect();
  }, []);
  return (
    <div
      ref={element}
      class={shown ? undefined : "unread"}
      style={{ height: shown ? "" : `${height.current || (to - from) * GUESS}px` }}
    >
      {shown &&
        groups
          .slice(from, to)
          .map((group, i) => (
            <Event
              key={group.id}
              group={group}
              stage={stage}
              current={group.id === current}
              begins={group.agent !== groups[from + i - 1]?.agent}
            />
          ))}
    </div>
  );
}

/** A place to move to. Each new object is a new move. */
export interface Jump {
  id: number;
  focus: boolean;
  block: ScrollLogicalPosition;
}

interface Props {
  groups: Group<Item>[];
  stage: Stage;
  current?: number;
  jump?: Jump;
}

export function Conversation({ groups, stage, current, jump }: Props): VNode {
  const target = jump ? groups.findIndex((group) => group.id === jump.id) : -1;
  useLayoutEffect(() => {
    const element = jump && document.getElementById(`event-${jump.id}`);
    const tall = (element?.offsetHeight ?? 0) > innerHeight * 0.7;
    element?.scrollIntoView({ block: tall ? "start" : jump?.block });
    if (jump?.focus) offerFocus(element);
  }, [jump]);
  return (
    <div class="conversation">
      {Array.from({ length: Math.ceil(groups.length / CHUNK) }, (_, i) => (
        <Chunk
          key={i}
          groups={groups}
          from={i * CHUNK}
          stage={stage}
          current={current}
          needed={target >= 0 && Math.abs(Math.floor(target / CHUNK) - i) <= 1}
        />
      ))}
    </div>
  );
}
