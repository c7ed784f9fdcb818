// A worker on plain amqplib, which has no recovery unless it is asked for.
const amqp = require("amqplib");

async function work() {
  const connection = await amqp.connect(process.env.AMQP_URL);
  const channel = await connection.createChannel();
  await channel.prefetch(1);
  await channel.consume(process.env.QUEUE, (message) => {
    if (message === null) {
      console.log("cancelled");
      return;
    }
    console.log(`handled ${message.content}`);
    channel.ack(message);
  });
}

work();
