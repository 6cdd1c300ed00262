import { Component, type ReactNode, Suspense } from 'react';
import { Failed, Loading } from './loaded.tsx';

/** Around a part that is loaded on demand: its file is gone once the service has been upgraded. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError = (error: Error) => ({ error });

  override render() {
    if (this.state.error) return <Failed error={this.state.error} onRetry={() => location.reload()} />;
    return <Suspense fallback={<Loading />}>{this.props.children}</Suspense>;
  }
}
