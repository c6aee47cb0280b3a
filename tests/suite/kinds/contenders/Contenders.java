import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.recipes.lock.WriteLock;

/** Curator's locks and ZooKeeper's own recipe, with no option set. The orders on stdin are described in foreign.rs. */
public class Contenders {
    public static void main(String[] arguments) throws Exception {
        CuratorFramework client = CuratorFrameworkFactory.newClient(arguments[0], new RetryForever(100));
        client.start();
        client.blockUntilConnected();
        new BufferedReader(new InputStreamReader(System.in)).lines().forEach(line -> new Thread(() -> {
            String[] words = line.split(" ", 4);
            try {
                obey(words[0], words[1], lock(client, words[1], words[2]), Path.of(words[3]));
            } catch (NoSuchFileException testIsOver) {
                // Its directory has gone, and nobody will ask for its lock again.
            } catch (Exception error) {
                throw new IllegalStateException(line, error);
            }
        }).start());
        System.exit(0);
    }

    static InterProcessLock lock(CuratorFramework client, String kind, String path) throws Exception {
        switch (kind) {
            case "curator-mutex":
                return new InterProcessMutex(client, path);
            case "curator-write":
                return new InterProcessReadWriteLock(client, path).writeLock();
            case "curator-read":
                return new InterProcessReadWriteLock(client, path).readLock();
            case "recipe":
                return new Recipe(new WriteLock(client.getZookeeperClient().getZooKeeper(), path, null));
            default:
                throw new IllegalArgumentException(kind);
        }
    }

    /** The recipe's lock() only queues; it becomes the owner in the background. It has no `try`. */
    static class Recipe implements InterProcessLock {
        final WriteLock lock;

        Recipe(WriteLock lock) {
            this.lock = lock;
        }

        public void acquire() throws Exception {
            acquire(1, TimeUnit.HOURS);
        }

        public boolean acquire(long patience, TimeUnit unit) throws Exception {
            lock.lock();
            while (!lock.isOwner()) {
                Thread.sleep(10);
            }
            return true;
        }

        public void release() {
            lock.unlock();
        }

        public boolean isAcquiredInThisProcess() {
            return lock.isOwner();
        }
    }

    static void obey(String verb, String kind, InterProcessLock lock, Path dir) throws Exception {
        if (verb.equals("repeat")) {
            while (isWanted(dir)) {
                lock.acquire();
                log(dir, "+" + kind);
                Thread.sleep(2);
                log(dir, "-" + kind);
                lock.release();
            }
        } else if (lock.acquire(verb.equals("try") ? 0 : 1, TimeUnit.HOURS)) {
            Files.createFile(dir.resolve("held"));
            while (verb.equals("hold") && isWanted(dir)) {
                Thread.sleep(10);
            }
            lock.release();
        }
        Files.createFile(dir.resolve("done"));
    }

    static boolean isWanted(Path dir) {
        return Files.exists(dir.resolve("wanted"));
    }

    static void log(Path dir, String event) throws Exception {
        Files.writeString(dir.resolveSibling("log"), event + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }
}
