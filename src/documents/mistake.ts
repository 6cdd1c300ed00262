/** Something wrong at one place in a text, before the file's name and the line are known. */
export class Mistake extends Error {
  constructor(
    readonly offset: number,
    message: string,
  ) {
    super(message);
  }
}
