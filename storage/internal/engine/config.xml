<clickhouse>
  <!-- Without this line the users below are ignored. -->
  <users_config>config.xml</users_config>

  <listen_host>127.0.0.1</listen_host>
  <tcp_port>0</tcp_port>
  <http_port>0</http_port>

  <!-- The defaults suit a machine of its own. This one is shared with VMs. -->
  <mark_cache_size>67108864</mark_cache_size>
  <uncompressed_cache_size>0</uncompressed_cache_size>
  <!-- The less of these holds, even for a query that has reset its own limit with "= DEFAULT". -->
  <max_server_memory_usage>8589934592</max_server_memory_usage>
  <max_server_memory_usage_to_ram_ratio>0.5</max_server_memory_usage_to_ram_ratio>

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
    <confined>
      <constraints>
        <!-- These name a file or a server, and no grant governs them. See confine.go too. -->
        <format_schema><const/></format_schema>
        <format_schema_source><const/></format_schema_source>
        <output_format_schema><const/></output_format_schema>
        <format_template_resultset><const/></format_template_resultset>
        <format_template_row><const/></format_template_row>
        <input_format_record_errors_file_path><const/></input_format_record_errors_file_path>
        <format_avro_schema_registry_url><const/></format_avro_schema_registry_url>
      </constraints>
    </confined>
    <reader>
      <profile>confined</profile>
      <readonly>2</readonly>
      <!-- 2 GiB for all of the reader's queries together. Each thread of a scan holds a trace of its own. -->
      <max_memory_usage_for_user>2147483648</max_memory_usage_for_user>
      <max_memory_usage>2147483648</max_memory_usage>
      <max_threads>4</max_threads>
      <constraints>
        <max_memory_usage_for_user><const/></max_memory_usage_for_user>
        <max_memory_usage><min>1</min><max>2147483648</max></max_memory_usage>
        <max_untracked_memory><const/></max_untracked_memory>
      </constraints>
    </reader>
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
      <!-- No sources, such as FILE and URL, and no temporary tables, whose memory outlasts a query. -->
      <grants>
        <query>GRANT SELECT, SHOW ON fsrace.*</query>
        <query>GRANT SELECT ON information_schema.*</query>
        <query>GRANT SELECT ON INFORMATION_SCHEMA.*</query>
        <query>GRANT SELECT ON system.parts</query>
        <query>GRANT SELECT ON system.parts_columns</query>
        <query>GRANT SELECT ON system.detached_parts</query>
        <query>GRANT SELECT ON system.merges</query>
        <query>GRANT SELECT ON system.merge_tree_settings</query>
      </grants>
    </reader>
    <worker>
      <password_sha256_hex>%[3]x</password_sha256_hex>
      <profile>confined</profile>
      <networks><ip>127.0.0.1</ip></networks>
      <grants>
        <query>GRANT INSERT ON fsrace.traces</query>
        <query>GRANT INSERT ON fsrace.sites</query>
        <query>GRANT INSERT ON fsrace.lock_sites</query>
        <query>GRANT INSERT ON fsrace.site_counts</query>
        <query>GRANT INSERT ON fsrace.lock_order_log</query>
        <query>GRANT INSERT ON fsrace.field_log</query>
      </grants>
    </worker>
  </users>
</clickhouse>
