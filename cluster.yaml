# A Ray cluster on AWS for distsafe. docs/clusters.md explains it, and says what was not tried.
#
#   ray up cluster.yaml       after filling in each REPLACE
#   ray exec cluster.yaml 'distsafe sweep distsafe/sweeps/smoke.yaml --address auto --out s3://BUCKET/smoke'
#   ray down cluster.yaml
#
# Only the command itself, on the head, writes results. Give --out an S3 URI as above, or a folder
# on a volume that outlasts the head. Workers need no shared storage.
cluster_name: distsafe

# `ray up` copies the token in ~/.ray/auth_token to the nodes, and makes one if there is none.
auth_mode: token

max_workers: 16
upscaling_speed: 2.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  # Reach the nodes from inside their VPC, or through a VPN.
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # The head keeps its cores for the driver.
    resources: {CPU: 0}
    node_config: &machine
      InstanceType: m7i.xlarge
      ImageId: ami-REPLACE  # Ubuntu 24.04
      SubnetIds: [subnet-REPLACE]  # A private subnet, with a NAT gateway for installing packages.
      # A group that admits its own members, and SSH from your network alone. Without one, Ray
      # makes a group that opens SSH to the world.
      SecurityGroupIds: [sg-REPLACE]
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 100, VolumeType: gp3, Encrypted: true}
  worker:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 32}
    node_config:
      <<: *machine
      InstanceType: m7a.8xlarge
      # Losing a worker loses no result, so spot instances will do.
      InstanceMarketOptions: {MarketType: spot}

file_mounts:
  ~/distsafe: .
rsync_exclude: ["**/.git", "**/.venv", "**/build"]
rsync_filter: [.gitignore]

setup_commands:
  - sudo apt-get update && sudo apt-get install -y python3-venv
  - python3 -m venv ~/venv && ~/venv/bin/pip install boto3 ~/distsafe
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH' >> ~/.bashrc

# Ray sends one usage report even when reports are off, so that one goes to a closed local port.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n "$(ulimit -Hn)";
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:1
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --include-dashboard=false
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n "$(ulimit -Hn)";
    ray start --address="$RAY_HEAD_IP:6379" --disable-usage-stats
