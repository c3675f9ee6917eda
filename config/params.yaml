# Every node's parameters, at their defaults. Copy this file, change what you need, and load it:
#
#   ros2 launch simreal_ros bringup.launch.py params_file:=my_params.yaml
#   ros2 run simreal_ros simreal node backend --ros-args --params-file my_params.yaml
#
# A launch argument overrides this file. In a launch, the nodes of one arm share a setting such as `task`,
# so give it once. For one arm of several, name its node in full: /left/backend.
# Only those marked "settable" may change while the node runs.

/**/backend:
  ros__parameters:
    # The twin, a physical arm, or the driver on a virtual rig. One of mujoco, real and emulated.
    hardware_type: "mujoco"
    # The real arm's serial port.
    usb_port: "/dev/ttyACM0"
    # A LeRobot calibration file or id; if not given, a real arm's is found and the twin has its own.
    calibration: ""
    # Switch torque on at the start; true unless the arm is real.
    # auto_enable: false
    # A twin file, default or stock.
    twin: "default"
    # A twin file, default or release, whose zeros and table the arm has.
    geometry: ""
    # A task's name or file, which sets the scene and the instruction.
    task: ""
    # A bench file: the cameras' calibration and the scene's looks.
    bench: ""
    # Step the twin once a command, so that a run repeats bit for bit.
    lockstep: false
    # Publish and record the cameras.
    use_cameras: true
    # Cameras by your own names, as in 'front=0 side=2,size=480x640,rotation=90'.
    cameras: ""
    # Width x height of a camera with no size of its own.
    camera_size: "640x480"
    # Frames a second of a camera with no fps of its own.
    camera_fps: 30.0
    # Seconds to wait for the serial port to appear.
    usb_port_timeout: 0.0
    # Step the twin at the stamps of another arm's commands.
    shadow: false
    # Publish tf and tf_static, where tf2_msgs is installed.
    publish_tf: true
    # The first episode's seed. Settable.
    seed: 0
    # The twin's steps a second in lockstep, from the next reset. Settable.
    rate: 30.0
    # The six angles at which reset puts the twin. Settable.
    # position: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    # The six angles to which follower/move goes. Settable.
    # target: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]

/**/policy:
  ros__parameters:
    # A checkpoint, a built-in name, module:Class, ws://host:port, a YAML or a ROS node.
    policy: ""
    # A task's name or file, which sets the scene and the instruction.
    task: ""
    # What the policy is told, if not the task's instruction.
    instruction: ""
    # How many episodes to run.
    episodes: 1
    # Seconds an episode; 0 is the task's time limit, or else the default.
    duration: 0.0
    # Ask for a chunk after the last, or during it.
    execution: "sync"
    # Steps of each chunk to use; 0 is all.
    horizon: 0
    # Async asks again when this share of a chunk is left.
    prefetch: 0.5
    # Seconds over which async fades into the next chunk.
    blend: 0.3
    # Seconds that a call may take; 0 is the default.
    deadline: 0.0
    # Seconds for which each answer is kept back.
    latency: 0.0
    # The first episode's seed. Settable.
    seed: 0
    # Have the recorder write a bag of each episode.
    record: false
    # Run an episode only when the run service is called.
    on_request: false
    # Where the node of an external policy runs, if not beside the arm.
    node_namespace: ""

/**/episode_recorder:
  ros__parameters:
    # The folder of the next bag. Settable. A launch records only if it is given this, or `record`.
    # directory: "recordings"
    # The instruction to store, where no policy or command gives one. Settable.
    task: ""
    # A JSON object to store in the bag. Settable.
    metadata: ""
    # The cameras to record, as in top,wrist.
    cameras: ""
    # Record from the arm's first state, with no call.
    auto_start: false
    # Record the arms under sim and real.
    paired: false

# In a launch, each camera is a node of its own, such as /**/front_camera.
/**/camera:
  ros__parameters:
    # Its name, which sets its topics.
    camera: "top"
    # An index, a device, a stream URL or a file.
    source: "0"
    # Degrees clockwise to turn each frame: 0, 90, 180 or 270.
    rotation: 0
    # Width x height of a camera with no size of its own.
    camera_size: "640x480"
    # Frames a second of a camera with no fps of its own.
    camera_fps: 30.0
    # A bench file: the cameras' calibration and the scene's looks.
    bench: ""
    # The port of the emulator whose cameras to use.
    emulator: ""

/**/leader:
  ros__parameters:
    # The leader arm's serial port. A launch starts a leader only if it is given this, or `leader_port`.
    # usb_port: "/dev/ttyACM0"
    # The leader's LeRobot calibration: a file or its id.
    calibration: ""

/**/tracker:
  ros__parameters:
    # A task's name or file, which sets the scene and the instruction.
    task: ""
    # A bench file: the cameras' calibration and the scene's looks.
    bench: ""
    # Publish and record the cameras.
    use_cameras: true
    # The port of the emulator whose cameras to use.
    emulator: ""

/**/viewer:
  ros__parameters:
    # Serve the view to a browser on this host. A launch starts a viewer only if given `view` or a file.
    # show: true
    # An .rrd file in which to save the view.
    file: ""
    # A task's name or file, which sets the scene and the instruction.
    task: ""
    # Show the arm under real, and the one under sim as a ghost.
    # paired: false
    # Show only the present, with no plots and no timeline.
    blind: false

/**/pair:
  ros__parameters:
    # One policy on each backend, or the twin copying the arm's commands.
    mode: "closed_loop"
    # How many episodes to run.
    episodes: 1
    # The first episode's seed.
    seed: 0
    # A task's name or file, which sets the scene and the instruction.
    task: ""
