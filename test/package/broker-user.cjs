// A user's program, which runs one task through RabbitMQ with each of the package's two builds.
async function runTask(format, load) {
  const { deploy, plan } = await load('shiftline-sdk/builder');
  const shout = plan(`shout-${format}`)
    .run(
      'shout',
      ({ params }) => params.word,
      (word) => word.toUpperCase(),
    )
    .output(({ results }) => results.shout);
  const deployment = await deploy({ plans: [shout] });
  const { output } = await deployment.start(shout, { word: format }, { wait: '20s' });
  await deployment.stop();
  return output;
}

Promise.all([runTask('cjs', require), runTask('esm', (name) => import(name))]).then(
  (outputs) => {
    console.log(JSON.stringify(outputs));
  },
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
