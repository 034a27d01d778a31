# The JNI library finds these by name.
-keep class org.xnngraph.Native { native <methods>; }
-keep class org.xnngraph.Port { <init>(...); }
-keep class org.xnngraph.XnnGraphException { <init>(...); }
