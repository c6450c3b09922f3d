"""Closes a window as a window manager does. Xvfb has none, and `xdotool windowclose` destroys the window instead."""

import ctypes

CLIENT_MESSAGE = 33
# An XEvent is a union of this many longs.
EVENT_LONG_COUNT = 24


class ClientMessageEvent(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("serial", ctypes.c_ulong),
        ("send_event", ctypes.c_int),
        ("display", ctypes.c_void_p),
        ("window", ctypes.c_ulong),
        ("message_type", ctypes.c_ulong),
        ("format", ctypes.c_int),
        ("data", ctypes.c_long * EVENT_LONG_COUNT),
    )


def close_window(window_id):
    xlib = ctypes.CDLL("libX11.so.6")
    xlib.XOpenDisplay.restype = ctypes.c_void_p
    xlib.XInternAtom.restype = ctypes.c_ulong
    display = ctypes.c_void_p(xlib.XOpenDisplay(None))
    message_type = xlib.XInternAtom(display, b"WM_PROTOCOLS", False)
    event = ClientMessageEvent(type=CLIENT_MESSAGE, window=int(window_id), message_type=message_type, format=32)
    event.data[0] = xlib.XInternAtom(display, b"WM_DELETE_WINDOW", False)
    xlib.XSendEvent(display, ctypes.c_ulong(event.window), False, ctypes.c_long(0), ctypes.byref(event))
    xlib.XCloseDisplay(display)
