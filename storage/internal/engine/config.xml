<clickhouse>
  <!-- Without this line the users below are ignored. -->
  <users_config>config.xml</users_config>

  <listen_host>127.0.0.1</listen_host>
  <tcp_port>0</tcp_port>
  <http_port>0</http_port>

  <!-- The defaults suit a machine of its own. This one is shared with VMs. -->
  <mark_cache_size>67108864</mark_cache_size>
  <uncompressed_cache_size>0</uncompressed_cache_size>

  <!-- Every table has to outlast a power cut, the one that records the migrations too. -->
  <merge_tree>
    <fsync_after_insert>1</fsync_after_insert>
    <fsync_part_directory>1</fsync_part_directory>
    <min_rows_to_fsync_after_merge>1</min_rows_to_fsync_after_merge>
  </merge_tree>

  <quotas><default/></quotas>
  <profiles>
    <default/>
    <console><max_sessions_for_user>1</max_sessions_for_user></console>
    <reader><readonly>2</readonly></reader>
  </profiles>

  <users>
    <!-- The engine's console logs in as default, with no password. It takes that
         user's one session, so nobody else can, and may only open the ports. -->
    <default>
      <password/>
      <profile>console</profile>
      <networks><ip>127.0.0.1</ip></networks>
      <grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>
    </default>
    <writer>
      <password_sha256_hex>%[1]x</password_sha256_hex>
      <profile>default</profile>
      <networks><ip>127.0.0.1</ip></networks>
    </writer>
    <reader>
      <password_sha256_hex>%[2]x</password_sha256_hex>
      <profile>reader</profile>
      <networks><ip>127.0.0.1</ip></networks>
      <grants><query>GRANT SELECT, SHOW, CREATE TEMPORARY TABLE ON *.*</query></grants>
    </reader>
  </users>
</clickhouse>
