import java.util.Arrays;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;

/** Runs a command under Curator's InterProcessMutex: CuratorLock SERVERS PATH COMMAND... */
public class CuratorLock {
    public static void main(String[] args) throws Exception {
        var client = CuratorFrameworkFactory.newClient(args[0], new RetryNTimes(10, 100));
        client.start();
        var lock = new InterProcessMutex(client, args[1]);
        lock.acquire();
        int status = new ProcessBuilder(Arrays.copyOfRange(args, 2, args.length)).inheritIO().start().waitFor();
        lock.release();
        client.close();
        System.exit(status);
    }
}
