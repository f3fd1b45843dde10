/* What CUDA's headers need of VDPAU. Its function for finding others is only passed on. */
#ifndef _STUB_VDPAU_H
#define _STUB_VDPAU_H
typedef unsigned int VdpDevice;
typedef unsigned int VdpVideoSurface;
typedef unsigned int VdpOutputSurface;
typedef void VdpGetProcAddress;
#endif
