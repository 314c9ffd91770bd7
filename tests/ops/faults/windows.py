"""Resize, pooling and convolution."""

from tests.ops.faults.cases import case
from tests.ops.graph import Graph, f32, i64


@case()
def resize_nearest_rounding():
    """Resize: the four nearest modes on coordinates that fall exactly on halves."""
    g = Graph()
    x, mode = g.x(1, 3, 4, 5), {"coordinate_transformation_mode": "asymmetric"}
    roundings = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    return g.done(*(g.op("Resize", x, "", f32([1, 1, 2, 4]), nearest_mode=r, **mode) for r in roundings))


@case()
def resize_nearest_whole_quotient():
    """Resize: multiplying by 1/scale lands just below a whole number and floors one short."""
    g = Graph()
    x, mode = g.x(1, 2, 90), {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return g.done(*(g.op("Resize", x, "", f32([1, 1, s]), **mode) for s in (41, 47, 300)))


@case()
def resize_linear_coordinates():
    """Resize: each coordinate mode, enlarging one axis and shrinking the other."""
    g = Graph()
    x, size = g.x(2, 3, 5, 7), i64([2, 3, 8, 4])
    modes = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    return g.done(*(g.op("Resize", x, "", "", size, mode="linear", coordinate_transformation_mode=m) for m in modes))


@case()
def resize_fractional_scales():
    """Resize: coordinates follow the given scale, not the ratio of the floored sizes."""
    g = Graph()
    x, scales = g.x(1, 3, 7, 9), f32([1, 1, 1.7, 0.6])
    modes = ("half_pixel", "half_pixel_symmetric")
    return g.done(*(g.op("Resize", x, "", scales, mode="linear", coordinate_transformation_mode=m) for m in modes))


@case()
def resize_cubic():
    """Resize: the cubic coefficient and exclude_outside at the borders."""
    g = Graph()
    x, scales = g.x(1, 3, 5, 6), f32([1, 1, 2, 1.5])
    other = g.op("Resize", x, "", scales, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
    return g.done(g.op("Resize", x, "", scales, mode="cubic"), other)


@case()
def resize_antialias():
    """Resize: antialias widens the filter when shrinking."""
    g = Graph()
    x, size = g.x(1, 3, 12, 15), i64([1, 3, 5, 4])
    return g.done(*(g.op("Resize", x, "", "", size, mode=m, antialias=1) for m in ("linear", "cubic")))


@case()
def maxpool_negative_with_pads():
    """Pooling: padding is not zero, and the running maximum must start low enough."""
    g = Graph()
    inputs = g.x(1, 3, 5, 5, low=-9, high=-1), g.x(1, 3, 5, 5, low=-3e38, high=-1e38)
    return g.done(*(g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]) for x in inputs))


@case()
def maxpool_ceil_mode():
    """Pooling: ceil_mode adds a partial window, unless it would start in the padding."""
    g = Graph(opset=22)
    x, common = g.x(1, 5, 5, 8), {"strides": [2, 2], "ceil_mode": 1}
    dropped = g.op("MaxPool", x, kernel_shape=[2, 2], pads=[1, 1, 1, 1], **common)
    return g.done(g.op("MaxPool", x, kernel_shape=[2, 3], **common), dropped)


@case()
def avgpool_divisor():
    """Pooling: the divisor at the borders, with count_include_pad or with ceil_mode."""
    g = Graph()
    x = g.x(1, 3, 6, 8, low=1, high=2)
    common = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    options = ({}, {"count_include_pad": 1}, {"ceil_mode": 1})
    return g.done(*(g.op("AveragePool", x, **common, **option) for option in options))


@case(open_because="the text is silent; onnxruntime leaves the overhang out (expected), onnx.reference counts it")
def avgpool_ceil_overhang():
    """Pooling: count_include_pad counts the pads but not the overhang from ceil_mode."""
    g = Graph()
    common = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    return g.done(g.op("AveragePool", g.x(1, 3, 6, 8, low=1, high=2), count_include_pad=1, ceil_mode=1, **common))


@case()
def pool_dilations():
    """Pooling: dilated windows with uneven pads."""
    g = Graph()
    x, common = g.x(2, 3, 9, 8), {"kernel_shape": [3, 2], "dilations": [2, 3], "pads": [1, 0, 2, 1]}
    return g.done(g.op("MaxPool", x, **common), g.op("AveragePool", x, **common))


@case()
def conv_asymmetric_pads():
    """Conv padding: four different pads, with unequal strides and kernel sides, in a batch."""
    g = Graph()
    return g.done(g.op("Conv", g.x(3, 3, 7, 9), g.random(5, 3, 2, 3), g.random(5), pads=[0, 3, 2, 1], strides=[1, 2]))


@case()
def conv_same_padding_strided():
    """Conv padding: SAME_UPPER and SAME_LOWER put the odd pad on opposite sides."""
    g = Graph()
    x, w = g.x(1, 3, 8, 7), g.random(4, 3, 3, 4)
    return g.done(*(g.op("Conv", x, w, auto_pad=p, strides=[2, 2]) for p in ("SAME_UPPER", "SAME_LOWER")))


@case()
def conv_groups_straddle_texels():
    """Grouped Conv: three channels in and five out per group, so groups share texels."""
    g = Graph()
    return g.done(g.op("Conv", g.x(2, 9, 5, 5), g.random(15, 3, 3, 3), g.random(15), group=3, pads=[1, 1, 1, 1]))


@case()
def conv_depthwise_multiplier():
    """Depthwise Conv: a channel multiplier, and dilation on an odd width."""
    g = Graph()
    x = g.x(1, 5, 11, 11)
    multiplied = g.op("Conv", x, g.random(15, 1, 3, 3), g.random(15), group=5, strides=[2, 2])
    return g.done(multiplied, g.op("Conv", x, g.random(5, 1, 3, 3), group=5, dilations=[4, 4], pads=[4, 4, 4, 4]))


@case()
def conv_1d_and_3d():
    """Conv rank: one and three spatial axes."""
    g = Graph()
    line = g.op("Conv", g.x(2, 3, 17), g.random(5, 3, 4), g.random(5), strides=[2], dilations=[2], pads=[3, 1])
    volume = g.op("Conv", g.x(2, 3, 4, 5, 6), g.random(5, 3, 2, 3, 2), strides=[1, 2, 2], pads=[1, 0, 1, 0, 1, 0])
    return g.done(line, volume)


@case()
def conv_transpose_output_padding():
    """ConvTranspose: output_padding with five input channels, a bias and uneven pads."""
    g = Graph()
    common = {"strides": [2, 3], "pads": [1, 0, 0, 1], "output_padding": [1, 2]}
    return g.done(g.op("ConvTranspose", g.x(2, 5, 4, 3), g.random(5, 3, 3, 3), g.random(3), **common))


@case()
def conv_transpose_groups_dilation():
    """ConvTranspose: groups that straddle texels, with both stride and dilation."""
    g = Graph()
    common = {"group": 2, "strides": [2, 2], "dilations": [3, 2], "pads": [2, 1, 1, 0]}
    return g.done(g.op("ConvTranspose", g.x(1, 6, 4, 5), g.random(6, 5, 3, 2), g.random(10), **common))
