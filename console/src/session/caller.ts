import { holdsPermission } from '@service/common/model/permissions.ts';
import { createContext, useContext } from 'react';
import type { AnswerOf } from 'shiftline/client';

export const CallerContext = createContext<AnswerOf<'getCaller'>>({
  name: '',
  permissions: [],
  needsCredentials: true,
});

export const useCaller = () => useContext(CallerContext);

export const useCan = (permission: string) => holdsPermission(useCaller(), permission);
