import type { ReactNode } from 'react';

export interface Column<Row> {
  name: string;
  /** In place of the name. */
  head?: ReactNode;
  cell(row: Row): ReactNode;
  /** `fill` takes the width that is left, and `minor` goes on a narrow screen. */
  style?: 'number' | 'fill' | 'minor' | 'number minor' | 'tight';
}

interface Props<Row> {
  rows: Row[];
  keyOf(row: Row): string;
  columns: (Column<Row> | false)[];
}

export function Table<Row>({ rows, keyOf, columns }: Props<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {shown.map(({ name, head = name, style }) => (
              <th key={name} className={style}>
                {head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {shown.map(({ name, cell, style }) => (
                <td key={name} className={style}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
