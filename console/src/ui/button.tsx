import type { LucideIcon } from 'lucide-react';
import type { ComponentProps } from 'react';

interface Props extends ComponentProps<'button'> {
  kind?: 'plain' | 'primary' | 'danger' | 'quiet';
  icon?: LucideIcon;
  /** The name of a button that shows only its icon. */
  label?: string;
}

export function Button({ kind = 'plain', icon: Icon, label, children, ...props }: Props) {
  return (
    <button
      type="button"
      className={`button ${kind} ${children ? '' : 'square'}`}
      aria-label={label}
      title={label}
      {...props}
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}
