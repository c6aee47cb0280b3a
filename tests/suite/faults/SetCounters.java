import java.io.File;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.server.DataTree;
import org.apache.zookeeper.server.persistence.FileTxnSnapLog;

/** Usage: DATA_DIR PATH=COUNTER... Writes a snapshot in which each path's next child gets that number. */
public class SetCounters {
    public static void main(String[] arguments) throws Exception {
        DataTree tree = new DataTree();
        for (int index = 1; index < arguments.length; index++) {
            String[] setting = arguments[index].split("=");
            tree.createNode(setting[0], new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, 0, -1, index, 0);
            tree.getNode(setting[0]).stat.setCversion(Integer.parseInt(setting[1]));
            tree.lastProcessedZxid = index;
        }
        File dir = new File(arguments[0]);
        new FileTxnSnapLog(dir, dir).save(tree, new ConcurrentHashMap<>(), true);
    }
}
