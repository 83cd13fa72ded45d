/* Preloaded, this makes a plain file answer as a 320x240 webcam, so that OpenCV and FFmpeg read it.
 * The files FRAMES/0, FRAMES/1... are its frames. As with uvcvideo, a short frame leaves the rest
 * of its buffer as it was. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WIDTH = 320, HEIGHT = 240, BUFFER = 1 << 18, BUFFERS = 4 };
static unsigned frames;

static int refuse(int why) { errno = why; return -1; }

static int dequeue(int device, struct v4l2_buffer *buffer) {
    static char name[4096], data[BUFFER];
    snprintf(name, sizeof name, "%s/%u", getenv("FRAMES"), frames);
    int file = open(name, O_RDONLY);
    if (file < 0) return refuse(ENODEV);
    buffer->index = frames++ % BUFFERS;
    buffer->timestamp.tv_sec = frames;
    buffer->length = BUFFER;
    buffer->bytesused = pwrite(device, data, read(file, data, BUFFER), buffer->index * BUFFER);
    return close(file);
}

int ioctl(int device, unsigned long request, void *argument) {
    struct v4l2_format *format = argument;
    struct v4l2_buffer *buffer = argument;
    unsigned fourcc;
    if (_IOC_TYPE(request) != 'V') return syscall(SYS_ioctl, device, request, argument);
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return ftruncate(device, BUFFER * BUFFERS);
    case VIDIOC_G_FMT: case VIDIOC_S_FMT:
        memcpy(&fourcc, getenv("FOURCC"), 4);
        format->fmt.pix = (struct v4l2_pix_format){WIDTH, HEIGHT, fourcc, .sizeimage = BUFFER};
        return 0;
    case VIDIOC_REQBUFS:
        if (*(unsigned *)argument) ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BUFFER;
        buffer->m.offset = buffer->index * BUFFER;
        return 0;
    case VIDIOC_DQBUF:
        return dequeue(device, buffer);
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, 15};
        return 0;
    case VIDIOC_G_INPUT: case VIDIOC_S_INPUT: case VIDIOC_ENUMINPUT:
    case VIDIOC_QBUF: case VIDIOC_STREAMON: case VIDIOC_STREAMOFF:
        return 0;
    default:
        return refuse(EINVAL);
    }
}
