import { holdsPermission } from '@service/common/model/permissions.ts';
import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { isUnauthenticated } from '@/data/cache.ts';
import { Loaded } from '@/ui/loaded.tsx';
import { CallerContext } from './caller.ts';
import { client, storedKey } from './client.ts';
import { SignIn } from './sign-in.tsx';

/** Shows its children to a caller who may read, and asks anyone else for a key. */
export function Gate({ children }: { children: ReactNode }) {
  const query = useQuery({
    queryKey: ['caller'],
    queryFn: () => client.getCaller(),
    refetchInterval: false,
    refetchOnWindowFocus: false,
  });
  if (isUnauthenticated(query.error))
    return <SignIn problem={storedKey && 'The service no longer accepts your key.'} />;
  return (
    <Loaded query={query}>
      {(caller) =>
        holdsPermission(caller, 'read') ? (
          <CallerContext value={caller}>{children}</CallerContext>
        ) : (
          <SignIn problem={`The console needs the permission "read", which "${caller.name}" lacks.`} />
        )
      }
    </Loaded>
  );
}
