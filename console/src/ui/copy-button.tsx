import { Check, Copy } from 'lucide-react';
import { useState } from 'react';
import { Button } from './button.tsx';

export function CopyButton({ text, label }: { text: () => string; label: string }) {
  const [isCopied, setCopied] = useState(false);
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!isSecureContext) return null;
  const copy = () => navigator.clipboard.writeText(text()).then(() => setCopied(true));
  return (
    <Button kind="quiet" icon={isCopied ? Check : Copy} label={label} onClick={copy} onBlur={() => setCopied(false)} />
  );
}
