import { type LucideIcon, X } from 'lucide-react';
import { type ComponentProps, type ReactNode, useEffect, useId, useRef, useState } from 'react';
import { Button } from './button.tsx';

interface Props {
  label: string;
  title: string;
  icon?: LucideIcon;
  kind?: ComponentProps<typeof Button>['kind'];
  disabled?: boolean;
  children(close: () => void): ReactNode;
}

/** A button and the dialog that it opens. The browser traps the focus, closes on Escape and gives the focus back. */
export function DialogButton({ label, title, children, ...button }: Props) {
  const [isOpen, setOpen] = useState(false);
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const close = () => dialog.current?.close();
  useEffect(() => {
    if (isOpen) dialog.current?.showModal();
  }, [isOpen]);
  return (
    <>
      <Button {...button} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {label}
      </Button>
      {isOpen && (
        <dialog ref={dialog} aria-labelledby={titleId} onClose={() => setOpen(false)}>
          <h2 id={titleId}>{title}</h2>
          {children(close)}
          <Button kind="quiet" icon={X} label="Close" onClick={close} />
        </dialog>
      )}
    </>
  );
}
