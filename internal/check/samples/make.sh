#!/bin/sh
# Makes the samples that the check sends. It needs ffmpeg with libx264 and libopus.
set -eu
cd "$(dirname "$0")"
tones="aevalsrc=0.4*sin(2*PI*(440+110*floor(t*1.5))*t)*sin(PI*mod(t*1.5\,1)):s=48000:d=2"
make() { ffmpeg -loglevel error -y "$@"; }
plain="-map_metadata -1 -fflags +bitexact -flags +bitexact"

make -f lavfi -i "color=white:s=320x240,format=rgb24,geq=r='255*gt(hypot(X-160,Y-120),80)':g='170+85*gt(hypot(X-160,Y-120),80)':b='255*gt(hypot(X-160,Y-120),80)'" \
	-frames:v 1 -pix_fmt yuvj420p -q:v 6 $plain photo.jpg
make -f lavfi -i "$tones" -c:a libopus -b:a 16k -application voip $plain voice.ogg
make -f lavfi -i "color=white:s=320x240:r=15:d=2[ground];color=blue:s=64x64:r=15:d=2[box];[ground][box]overlay=x=t*128:y=88" \
	-f lavfi -i anullsrc=r=44100:cl=mono -shortest -c:v libx264 -profile:v baseline -pix_fmt yuv420p -c:a aac -b:a 16k \
	-movflags +faststart $plain video.mp4
