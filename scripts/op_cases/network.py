"""Products, convolutions, pools, images, signals and matrices."""

from typing import Any

import numpy as np
import tensorflow as tf

from op_cases.table import case, complexes, f32, i32, integers, normal, op, uniform

op("MatMul", normal(3, 5), normal(5, 2), grad=True)
op("MatMul", normal(5, 3), normal(2, 5), transpose_a=True, transpose_b=True, grad=True)
op("MatMul", normal(3, 0), normal(0, 2))
op("MatMul", integers(-9, 9, 2, 3), integers(-9, 9, 3, 2))
op("MatMul", normal(3, 5), normal(4, 2), fails=True)
op("BatchMatMul", complexes(2, 3, 2), complexes(2, 3, 4), adj_x=True)
op("BatchMatMulV2", normal(2, 1, 3, 4), normal(3, 2, 4), adj_y=True, grad=True)
op("BatchMatMulV3", integers(-99, 99, 2, 3, dtype="int8"), integers(-99, 99, 3, 2, dtype="int8"), Tout="int32")
op("Einsum", [normal(2, 1, 3, 4), normal(3, 4, 2)], equation="...ij,...jk->...ki", grad=True)
op("Einsum", [normal(2, 3, 4), normal(2, 5, 4)], equation="bqd,bkd->bqk", grad=True)
op("Einsum", [normal(3, 3, 2), normal(2, 4)], equation="iij,jk->i", grad=True)
op("Einsum", [normal(3, 2)], equation="ij->iji")
op("BiasAdd", normal(2, 3, 4), normal(4), grad=True)
op("BiasAdd", normal(2, 3, 2, 2), normal(3), data_format="NCHW", grad=True)
op("BiasAddV1", normal(2, 3), normal(3))
op("BiasAddGrad", normal(2, 3, 4))

for padding in "SAME", "VALID":
    steps: dict[str, Any] = {"strides": [1, 2, 2, 1], "padding": padding}
    cubes: dict[str, Any] = {"strides": [1, 2, 1, 2, 1], "padding": padding}
    op("Conv2D", normal(2, 6, 7, 3), normal(3, 2, 3, 4), **steps, grad=True)
    op("Conv2D", normal(1, 6, 7, 2), normal(2, 3, 2, 3), strides=[1] * 4, dilations=[1, 3, 2, 1], padding=padding)
    op("Conv3D", normal(1, 4, 3, 5, 2), normal(2, 2, 3, 2, 3), **cubes, grad=True)
    op("DepthwiseConv2dNative", normal(2, 6, 5, 3), normal(3, 3, 3, 2), **steps, grad=True)
    op("Dilation2D", normal(1, 6, 5, 2), normal(2, 3, 2), rates=[1, 2, 1, 1], **steps, grad=True)
    op("ExtractImagePatches", normal(1, 6, 5, 2), ksizes=[1, 2, 3, 1], rates=[1, 2, 1, 1], **steps, grad=True)
    op("ExtractVolumePatches", normal(1, 3, 3, 4, 1), ksizes=[1, 2, 2, 2, 1], **cubes)
    for name in "MaxPool", "AvgPool":
        op(name, normal(2, 6, 7, 2), ksize=[1, 3, 2, 1], **steps, grad=True)
        op(name + "3D", normal(1, 4, 3, 5, 2), ksize=[1, 2, 2, 3, 1], **cubes, grad=True)
    op("MaxPoolV2", normal(1, 5, 5, 2), [1, 2, 2, 1], [1, 1, 2, 1], padding=padding, grad=True)
    op("MaxPoolWithArgmax", normal(2, 5, 5, 2), ksize=[1, 2, 3, 1], **steps, include_batch_in_index=padding == "SAME")
op("Conv2D", normal(1, 5, 5, 4), normal(2, 2, 2, 6), strides=[1] * 4, padding="SAME")
op("Conv2D", normal(1, 4, 4, 2), normal(3, 3, 2, 2), strides=[1, 2, 1, 1], padding="EXPLICIT", explicit_paddings=[0, 0, 2, 1, 0, 3, 0, 0], grad=True)
halving: dict[str, Any] = {"strides": [1, 2, 2, 1], "padding": "SAME"}
halving3d: dict[str, Any] = {"strides": [1, 2, 2, 2, 1], "padding": "SAME"}
op("Conv2DBackpropInput", [2, 5, 6, 3], normal(3, 3, 3, 4), normal(2, 3, 3, 4), **halving, grad=True)
op("Conv2DBackpropFilter", normal(2, 5, 6, 3), [3, 3, 3, 4], normal(2, 3, 3, 4), **halving, grad=True)
op("DepthwiseConv2dNativeBackpropInput", [2, 5, 6, 2], normal(3, 3, 2, 2), normal(2, 3, 3, 4), **halving, grad=True)
op("DepthwiseConv2dNativeBackpropFilter", normal(2, 5, 6, 2), [3, 3, 2, 2], normal(2, 3, 3, 4), **halving, grad=True)
op("Conv3DBackpropInputV2", [1, 3, 4, 3, 2], normal(2, 2, 2, 2, 3), normal(1, 2, 2, 2, 3), **halving3d)
op("Conv3DBackpropFilterV2", normal(1, 3, 4, 3, 2), [2, 2, 2, 2, 3], normal(1, 2, 2, 2, 3), **halving3d)
op("AvgPoolGrad", [1, 5, 6, 2], normal(1, 3, 3, 2), ksize=[1, 3, 3, 1], **halving, grad=True)
op("AvgPool3DGrad", [1, 3, 4, 3, 1], normal(1, 2, 2, 2, 1), ksize=[1, 2, 2, 2, 1], **halving3d)


def pool_gradient(pool: Any, x: Any) -> Any:
    y = pool(x)
    return tf.gradients(y, x, tf.sin(y))


case("max_pool_gradient", lambda x: pool_gradient(lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"), x), normal(1, 5, 6, 2), grad=True)
case("max_pool_gradient", lambda x: pool_gradient(lambda x: tf.nn.max_pool3d(x, 2, 2, "SAME"), x), normal(1, 3, 4, 3, 1))
case("max_pool_gradient", lambda x: pool_gradient(lambda x: tf.raw_ops.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], **halving), x), normal(1, 4, 3, 1))
case("dilated_conv1d", lambda x, w: tf.nn.convolution(x, w, padding="SAME", dilations=2), normal(2, 9, 2), normal(3, 2, 3), grad=True)
op("LRN", normal(1, 2, 2, 7), depth_radius=2, bias=2, alpha=0.3, beta=0.75, grad=True)
for version in "", "V2", "V3":
    statistics = normal(3), uniform(0.5, 2, 3)
    op("FusedBatchNorm" + version, normal(2, 3, 2, 3), normal(3), normal(3), *(x.tolist() for x in statistics), is_training=False, keep=1, grad=True)
    op("FusedBatchNorm" + version, normal(2, 3, 2, 3), normal(3), normal(3), [], [], keep=1, grad=True)
    op("FusedBatchNorm" + version, normal(2, 3, 2, 3), normal(3), normal(3), *statistics, exponential_avg_factor=0.1, keep=3)
    reserve = [f32(0)] if version == "V3" else []
    op("FusedBatchNormGrad" + version, normal(2, 3, 2, 3), normal(2, 3, 2, 3), normal(3), *statistics, *reserve, is_training=False, keep=3)

for grid in {}, {"align_corners": True}, {"half_pixel_centers": True}:
    for name in "Bilinear", "NearestNeighbor", "Bicubic":
        op("Resize" + name, normal(1, 4, 7, 2), [9, 3], **grid, grad=name != "Bicubic")
    op("ResizeBilinearGrad", normal(1, 5, 3, 1), normal(1, 3, 4, 1), **grid)
    op("ResizeNearestNeighborGrad", normal(1, 5, 3, 1), [3, 4], **grid)
op("ResizeBilinear", integers(0, 256, 1, 3, 3, 1, dtype="uint8"), i32([4, 5]))
op("ResizeArea", normal(1, 7, 5, 2), [3, 6])
for method in "lanczos3", "gaussian", "mitchellcubic", "bicubic", "bilinear":
    case("resize", lambda x, method=method: tf.image.resize(x, [4, 9], method, antialias=True), normal(1, 9, 5, 1), grad=True)
for method in "bilinear", "nearest":
    op("CropAndResize", normal(2, 5, 6, 2), uniform(-0.2, 1.2, 3, 4), i32([0, 1, 1]), [3, 2], method=method, extrapolation_value=7)
for name in "RGBToHSV", "HSVToRGB":
    op(name, uniform(0, 1, 3, 4, 3))
for name in "AdjustHue", "AdjustSaturation", "AdjustContrastv2":
    op(name, uniform(0, 1, 1, 3, 4, 3), f32(0.3))
case("image_helpers", lambda x: (tf.image.per_image_standardization(x), tf.image.rgb_to_yuv(x), tf.image.sobel_edges(x)), uniform(0, 1, 1, 4, 4, 3))
case("image_helpers", lambda x: (tf.image.rot90(x), tf.image.central_crop(x, 0.5), tf.image.resize_with_pad(x, 5, 5)), uniform(0, 1, 4, 6, 3))
case("ssim", lambda x, y: tf.image.ssim(x, y, 1, filter_size=3), uniform(0, 1, 1, 5, 5, 1), uniform(0, 1, 1, 5, 5, 1))

for axes, suffix in enumerate(("", "2D", "3D"), 1):
    op("FFT" + suffix, complexes(2, 3, 4))
    op("IFFT" + suffix, complexes(2, 3, 4))
    op("RFFT" + suffix, normal(2, 3, 7), [2, 3, 6][-axes:])
    op("IRFFT" + suffix, complexes(2, 3, 4), [2, 3, 6][-axes:])
case("stft", lambda x: tf.abs(tf.signal.stft(x, 8, 3)), normal(2, 20), grad=True)
case("inverse_stft", lambda x: tf.signal.inverse_stft(tf.signal.stft(x, 8, 4), 8, 4), normal(20), grad=True)
case("mfcc", lambda x: tf.signal.mfccs_from_log_mel_spectrograms(x @ tf.signal.linear_to_mel_weight_matrix(5, 9)), normal(3, 9))
case("dct", lambda x: (tf.signal.dct(x, norm="ortho"), tf.signal.idct(x), tf.signal.fftshift(x)), normal(2, 6))


def positive_definite(*shape: int) -> Any:
    a = normal(*shape)
    return a @ a.swapaxes(-1, -2) + np.eye(shape[-1], dtype="float32")


case("cholesky", lambda a: tf.linalg.cholesky(a @ tf.linalg.adjoint(a) + tf.eye(3)), normal(2, 3, 3), grad=True)
for lower, adjoint in (True, False), (False, True):
    op("MatrixTriangularSolve", positive_definite(3, 3), normal(2, 3, 2), lower=lower, adjoint=adjoint, grad=True)
for name in "MatrixInverse", "MatrixDeterminant", "LogMatrixDeterminant":
    op(name, positive_definite(2, 3, 3))
op("MatrixInverse", f32([[1, 2], [2, 4]]), fails=True)
op("MatrixSolve", positive_definite(3, 3), normal(3, 2), adjoint=True)
op("SelfAdjointEigV2", positive_definite(2, 3, 3), keep=1)
op("Svd", normal(2, 4, 3), keep=1)
case("qr", lambda a: tf.matmul(*tf.linalg.qr(a)), normal(4, 3))
case("pinv", tf.linalg.pinv, normal(4, 3))
case("lstsq", tf.linalg.lstsq, normal(5, 3), normal(5, 1))
case("expm", tf.linalg.expm, normal(3, 3))
case("trace_and_norm", lambda a: (tf.linalg.trace(a), tf.norm(a, axis=1), tf.tensordot(a, a, [[0], [1]])), normal(3, 3), grad=True)
op("Lu", normal(2, 4, 4))
op("TridiagonalSolve", normal(2, 3, 6), normal(2, 6, 2))

for mode in "CONSTANT", "NEAREST", "WRAP", "REFLECT":
    for method in "NEAREST", "BILINEAR":
        turns = f32([[0.9, -0.7, 1.33, 0.6, 1.1, -2.27, 0, 0], [2.3, 0.2, -9.1, 0.3, 3.1, -4.2, 0.02, 0.01]])
        op("ImageProjectiveTransformV3", normal(2, 4, 5, 2), turns, [5, 6], 9.0, interpolation=method, fill_mode=mode)
op("ImageProjectiveTransformV2", normal(2, 4, 4, 1), turns[:1], [3, 3], interpolation="BILINEAR")

op("AudioSpectrogram", normal(40, 2), window_size=12, stride=7)
op("AudioSpectrogram", normal(5, 1), window_size=8, stride=2, magnitude_squared=True)
op("Mfcc", uniform(0.1, 9, 1, 3, 65), i32(16000), filterbank_channel_count=9, dct_coefficient_count=5)
for merged in False, True:
    op("CTCGreedyDecoder", normal(9, 2, 3), i32([9, 4]), merge_repeated=merged)
    op("CTCBeamSearchDecoder", 2 * normal(12, 3, 5), i32([12, 4, 9]), beam_width=6, top_paths=3, merge_repeated=merged)


LSTM_PORTS = "x cs_prev h_prev w wci wcf wco b".split()


def lstm_state() -> list[Any]:
    return [normal(2, 3), normal(2, 3), normal(7, 12), normal(3), normal(3), normal(3), normal(12)]


op("LSTMBlockCell", normal(2, 4), *lstm_state(), use_peephole=True, cell_clip=0.9)
op("BlockLSTM", np.array(4), normal(4, 2, 4), *lstm_state())
case("BlockLSTMV2", lambda *xs: tf.raw_ops.BlockLSTMV2(seq_len_max=2, **dict(zip(LSTM_PORTS, xs, strict=True))).h, normal(3, 2, 4), *lstm_state())
op("GRUBlockCell", normal(2, 4), normal(2, 3), normal(7, 6), normal(7, 3), normal(6), normal(3))
