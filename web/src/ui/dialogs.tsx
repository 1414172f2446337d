// The page's two dialogs: opening a bundle, and the keys.
import { type ComponentChildren, Fragment, type VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { plain, sentence } from "./format";
import { Icon } from "./parts";

function Dialog({ title, onClose, children }: { title: string; onClose(): void; children: ComponentChildren }): VNode {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => element.current?.showModal(), []);
  return (
    <dialog ref={element} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <button type="button" class="quiet" aria-label="Close" onClick={() => element.current?.close()}>
          <Icon name="cross" />
        </button>
      </header>
      {children}
    </dialog>
  );
}

export function OpenDialog(props: { error: string; onFiles(files: [string, File][]): void; onClose(): void }): VNode {
  const chosen = (event: Event): void => {
    const input = event.currentTarget as HTMLInputElement;
    props.onFiles([...(input.files ?? [])].map((file) => [file.webkitRelativePath || file.name, file]));
    input.value = "";
  };
  return (
    <Dialog title="Check a bundle" onClose={props.onClose}>
      <div class="drop">
        <p>Drop a bundle's folder, its zip archive or an exported page here. agent-capsule's bundles work too.</p>
        <p class="buttons">
          <label>
            Choose a file <input type="file" class="unseen" multiple onChange={chosen} />
          </label>
          <label>
            Choose a folder <input type="file" class="unseen" {...{ webkitdirectory: true }} onChange={chosen} />
          </label>
        </p>
      </div>
      {props.error && (
        <p class="bad" role="alert">
          {plain(sentence(`that cannot be opened: ${props.error}`))}
        </p>
      )}
      <p class="muted">It is verified in this browser, and sent nowhere. Of a page, only the data is read.</p>
    </Dialog>
  );
}

const KEYS = {
  "/": "Search",
  "j k": "Next and previous session, hit or event",
  "n p": "Next and previous prompt",
  f: "Next failure, stop, gap or break",
  o: "Unfold the call",
  c: "Open the capsule",
  Esc: "Close it",
  s: "All sessions",
  "m t": "In purser talk: mute, and type a request",
};

export function KeysDialog({ onClose }: { onClose(): void }): VNode {
  return (
    <Dialog title="Keys" onClose={onClose}>
      <dl class="keys">
        {Object.entries(KEYS).map(([keys, action]) => (
          <Fragment key={keys}>
            <dt>
              {keys.split(" ").map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{action}</dd>
          </Fragment>
        ))}
      </dl>
    </Dialog>
  );
}
