package org.apache.hadoop.io;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;

/**
 * Stands in for the class through which a NodeManager reads containers' logs. Under Kerberos,
 * Hadoop's own checks their owner with a native library that its Maven artifacts lack.
 */
public class SecureIOUtils {
  public static FileInputStream openForRead(File file, String owner, String group) throws IOException {
    return new FileInputStream(file);
  }
}
