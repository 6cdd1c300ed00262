import { type LucideIcon, X } from 'lucide-react';
import { type ComponentProps, createContext, type ReactNode, use, useEffect, useId, useRef, useState } from 'react';
import { Button } from './button.tsx';

interface Content {
  title: string;
  children(close: () => void): ReactNode;
}

const OpenContext = createContext<(content: Content) => void>(() => {});

/**
 * Holds a page's open dialog. It keeps the values that its button had when it was pressed, and outlives that button, so
 * a refresh of the page never changes or removes it under the reader's hands.
 */
export function Dialogs({ children }: { children: ReactNode }) {
  const [content, setContent] = useState<Content>();
  return (
    <OpenContext value={setContent}>
      {children}
      {content && <Dialog {...content} onClose={() => setContent(undefined)} />}
    </OpenContext>
  );
}

/** The browser traps the focus, closes on Escape and gives the focus back. */
function Dialog({ title, children, onClose }: Content & { onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const close = () => dialog.current?.close();
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <h2 id={titleId}>{title}</h2>
      {children(close)}
      <Button kind="quiet" icon={X} label="Close" onClick={close} />
    </dialog>
  );
}

interface Props extends Content {
  label: string;
  icon?: LucideIcon;
  kind?: ComponentProps<typeof Button>['kind'];
  disabled?: boolean;
}

export function DialogButton({ label, title, children, ...button }: Props) {
  const open = use(OpenContext);
  return (
    <Button {...button} aria-haspopup="dialog" onClick={() => open({ title, children })}>
      {label}
    </Button>
  );
}
