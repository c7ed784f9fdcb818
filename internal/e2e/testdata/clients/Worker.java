import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import java.io.IOException;
import java.util.List;

/** A worker that relies on the client's automatic recovery. */
public class Worker {
    public static void main(String[] args) throws Exception {
        String queue = System.getenv("QUEUE");
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv("AMQP_URL"));
        factory.setAutomaticRecoveryEnabled(true);
        Channel channel = factory.newConnection().createChannel();
        if (List.of(args).contains("declare")) {
            channel.queueDeclare(queue, true, false, false, null);
        }
        channel.basicQos(1);
        channel.basicConsume(queue, false, new DefaultConsumer(channel) {
            @Override
            public void handleDelivery(String tag, Envelope envelope, AMQP.BasicProperties properties, byte[] body) throws IOException {
                System.out.println("handled " + new String(body));
                channel.basicAck(envelope.getDeliveryTag(), false);
            }

            @Override
            public void handleCancel(String tag) {
                System.out.println("cancelled");
            }
        });
        Thread.currentThread().join();
    }
}
