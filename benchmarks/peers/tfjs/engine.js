// Runs a plan from convert.py in TF.js. infer() issues one inference, and read(result) gives NCHW floats.

// Staged pooling: unlike tf.mean over NHWC's middle axes, it needs no transpose.
function spatialMean(x) {
  while (x.shape[1] > 1) {
    const size = [8, 4, 2].find((k) => x.shape[1] % k === 0) ?? x.shape[1];
    x = tf.avgPool(x, size, size, 'valid');
  }
  return x;
}

const OPS = {
  Add: (s, a, b) => tf.add(a, b),
  Conv: (s, x) => (s.depthwise ? tf.fused.depthwiseConv2d : tf.fused.conv2d)({
    x, filter: s.filter, strides: s.strides, pad: s.pad,
    bias: s.bias, activation: s.activation, preluActivationWeights: s.alpha,
  }),
  DepthToSpace: (s, x) => tf.depthToSpace(x, s.block),
  Flatten: (s, x) => tf.reshape(x, [1, -1]),
  Gemm: (s, x) => tf.fused.matMul({ a: x, b: s.weight, bias: s.bias }),
  GlobalAveragePool: (s, x) => spatialMean(x),
  InstanceNormalization(s, x) {
    const mean = tf.reshape(spatialMean(x), [-1]);
    const variance = tf.reshape(spatialMean(tf.squaredDifference(x, mean)), [-1]);
    return tf.batchNorm(x, mean, variance, s.offset, s.scale, s.epsilon);
  },
  MaxPool: (s, x) => tf.maxPool(x, s.window, s.strides, s.pad),
  Pad: (s, x) => tf.mirrorPad(x, s.pad, 'reflect'),
  Relu: (s, x) => tf.relu(x),
  Resize: (s, x) => tf.image.resizeNearestNeighbor(x, [x.shape[1] * s.factor, x.shape[2] * s.factor]),
};

export async function load(plan, flags) {
  // No hand-off of small tensors to the CPU: every operation must show up as a draw.
  tf.env().setFlags({ ...tf.env().getFlags(), SOFTWARE_WEBGL_ENABLED: true, WEBGL_CPU_FORWARD: false, ...flags });
  if (!(await tf.setBackend('webgl'))) throw new Error('no WebGL backend');
  const tensor = (v) => (v.data ? tf.tensor(v.data, v.shape) : v);
  const steps = plan.steps.map((s) => Object.fromEntries(Object.entries(s).map(([k, v]) => [k, tensor(v)])));
  const nhwc = tf.transpose(tensor(plan.input), [0, 2, 3, 1]);
  const input = tf.tensor(nhwc.dataSync(), nhwc.shape);
  return {
    infer() {
      const live = { input };
      steps.forEach((s, i) => {
        live[s.output] = tf.tidy(() => OPS[s.op](s, ...s.inputs.map((name) => live[name])));
        const needed = new Set(['input', ...steps.slice(i + 1).flatMap((later) => later.inputs)]);
        for (const name of s.inputs) if (!needed.has(name)) live[name].dispose();
      });
      return live.output;
    },
    read(y) {
      const data = tf.tidy(() => (y.rank === 4 ? tf.transpose(y, [0, 3, 1, 2]) : y).dataSync());
      y.dispose();
      return data;
    },
  };
}
